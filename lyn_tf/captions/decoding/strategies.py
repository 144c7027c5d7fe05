"""Puts together the decoding strategy that a run's settings ask for."""

import dataclasses

import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoder import Decoder
from lyn_tf.captions.decoding.beam import BeamSearch
from lyn_tf.captions.decoding.hypotheses import Strategy
from lyn_tf.captions.decoding.mbr import MinimumBayesRisk
from lyn_tf.captions.decoding.rules import FIRST_WORD, Rules, open_words, repeatable_words
from lyn_tf.captions.decoding.sampling import Sampler, Sampling
from lyn_tf.captions.decoding.utility import CiderUtility
from lyn_tf.data.text.english import FUNCTION_WORDS
from lyn_tf.data.text.novelty import novelty
from lyn_tf.methods.graph import padded
from lyn_tf.methods.training_index import TrainingIndex, load_projection
from lyn_tf.runs import Run

FEWEST_IMAGES, FEWEST_RETRIEVED, CAPTIONS_AN_IMAGE = 20, 40, 5
# The less new language is left for a decoder to meet, the less it is second-guessed.
FULL_CAUTION, CAUTION_POWER = 0.8, 5
MOST_INDEXED = 50_000  # the most training images that are searched, and that an export holds


def strategy_of(run: Run, decoder: Decoder) -> tuple[Strategy, list[tf.Variable]]:
    """Also gives the variables that it reads."""
    config = run.config
    plain = config.decoding == "beam"
    clean_endings = not plain if config.clean_endings is None else config.clean_endings
    examples = run.training_examples if clean_endings or not plain else []
    images = np.linspace(0, len(examples) - 1, min(MOST_INDEXED, len(examples))).astype(int)
    corpus = [
        [run.vocabulary.encode(text) for text in examples[image].annotations[:CAPTIONS_AN_IMAGE]]
        for image in images
    ]
    captions = [caption for own in corpus for caption in own]
    careful = config.no_repeat is None and not plain
    rules = Rules(
        config.max_length,
        config.min_length,
        3 if careful else config.no_repeat or 0,
        open_words(captions) if clean_endings else (),
        repeatable_words(captions) if careful else None,
    )
    search = BeamSearch(
        config.beam_size, rules, config.length_penalty, config.beam_groups, config.diversity
    )
    sampler = Sampler(config.max_length, config.temperature, config.top_k, config.top_p, rules)
    if plain:
        return search, []
    if config.decoding == "sample":
        return Sampling(config.beam_size, sampler, config.seed), []

    most = max(map(len, corpus))  # an image with fewer captions than others repeats its own
    table = padded([(own * most)[:most] for own in corpus])[..., : config.max_length]
    utility, stored = CiderUtility(table), tf.Variable(table, trainable=False)
    words = [[w for caption in own for w in set(caption) if w >= FIRST_WORD] for own in corpus]
    index = TrainingIndex(run, load_projection(run), images=images, words=words)
    count = min(max(FEWEST_IMAGES, FEWEST_RETRIEVED // most), len(index))
    retrieved = count * table.shape[1]

    def retrieve(vector: tf.Tensor) -> tf.Tensor:
        _, nearest = index.nearest(tf.zeros_like(vector) if decoder.blind else vector, count)
        return tf.reshape(tf.gather(stored, nearest), [-1, retrieved, table.shape[2]])

    samples = Sampling(decoder.samples, sampler, config.seed)
    variables = [stored, *utility.variables, *index.variables]
    mbr = MinimumBayesRisk(search, samples, utility, retrieve, retrieved)
    if decoder.word_prior:
        content = np.zeros(decoder.words, np.float32)
        content[[n for word, n in run.vocabulary.ids.items() if word not in FUNCTION_WORDS]] = 1
        unseen = novelty([word for word in own if word >= FIRST_WORD] for own in captions)
        caution = min(1.0, unseen / FULL_CAUTION) ** CAUTION_POWER
        mbr = dataclasses.replace(
            mbr, word_match=decoder.word_prior.z, content=content, caution=caution
        )
    return mbr, variables
