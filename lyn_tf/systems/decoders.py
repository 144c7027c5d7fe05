"""Puts together the decoder that a run's settings ask for."""

import numpy as np
import tensorflow as tf

from lyn_tf.config.config import Config
from lyn_tf.decoding.beam import BeamSearch
from lyn_tf.decoding.consensus import ConsensusList
from lyn_tf.decoding.lists import Decoder
from lyn_tf.decoding.overlap import Overlap
from lyn_tf.decoding.rules import FIRST_WORD, Rules, open_words, repeatable_words
from lyn_tf.decoding.sampling import SampledList, Sampler
from lyn_tf.runs import Run
from lyn_tf.systems.graph import padded
from lyn_tf.systems.memory import Memory, load_projection

DRAWS = 150
FEWEST_LENDERS, FEWEST_BORROWED, CAPTIONS_A_LENDER = 20, 40, 5
REMEMBERED = 50_000  # the most training images that a decoder consults, and an export holds


def decoder_of(run: Run, config: Config) -> tuple[Decoder, list[tf.Variable]]:
    """With the variables that it reads."""
    plain = config.decoding == "beam"
    clean_endings = not plain if config.clean_endings is None else config.clean_endings
    examples = run.training_examples if clean_endings or not plain else []
    images = np.linspace(0, len(examples) - 1, min(REMEMBERED, len(examples))).astype(int)
    corpus = [
        [run.vocabulary.encode(text) for text in examples[image].annotations[:CAPTIONS_A_LENDER]]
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
        return SampledList(config.beam_size, sampler, config.seed), []

    most = max(map(len, corpus))  # an image with fewer captions than others repeats its own
    table = padded([(own * most)[:most] for own in corpus])[..., : config.max_length]
    overlap, lent = Overlap(table), tf.Variable(table, trainable=False)
    words = [[w for caption in own for w in set(caption) if w >= FIRST_WORD] for own in corpus]
    memory = Memory(run, load_projection(run), images=images, words=words)
    lenders = min(max(FEWEST_LENDERS, FEWEST_BORROWED // most), len(memory))
    borrowed = lenders * table.shape[1]

    def borrow(vector: tf.Tensor) -> tf.Tensor:
        blind = config.method == "unconditioned"
        _, nearest = memory.nearest(tf.zeros_like(vector) if blind else vector, lenders)
        return tf.reshape(tf.gather(lent, nearest), [-1, borrowed, table.shape[2]])

    draws = SampledList(DRAWS, sampler, config.seed)
    variables = [lent, *overlap.variables, *memory.variables]
    return ConsensusList(search, draws, overlap, borrow, borrowed), variables
