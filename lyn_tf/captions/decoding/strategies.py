"""Puts together the decoding strategy that a run's settings ask for."""

import dataclasses

import numpy as np
import tensorflow as tf

from lyn_tf.captions.corpus import FEWEST_SHARING, Corpus, shared_phrases, training_corpus
from lyn_tf.captions.decoder import Decoder
from lyn_tf.captions.decoding.beam import BeamSearch
from lyn_tf.captions.decoding.centre_references import CentreReferences
from lyn_tf.captions.decoding.hypotheses import Strategy
from lyn_tf.captions.decoding.mbr import MinimumBayesRisk, MutualRisk
from lyn_tf.captions.decoding.rules import FIRST_WORD, Rules, open_words, repeatable_words
from lyn_tf.captions.decoding.sampling import Sampler, Sampling
from lyn_tf.captions.decoding.utility import CiderUtility
from lyn_tf.data.text.english import FUNCTION_WORDS
from lyn_tf.data.text.novelty import novelty
from lyn_tf.methods.centres import FEWEST_IN_A_CENTRE
from lyn_tf.methods.graph import padded
from lyn_tf.methods.training_index import CentreIndex, TrainingIndex, load_projection
from lyn_tf.runs import Run

FEWEST_IMAGES, FEWEST_RETRIEVED, CENTRES_RETRIEVED = 20, 40, 4
# The less new language is left for a decoder to meet, the less it is second-guessed.
FULL_CAUTION, CAUTION_POWER = 0.8, 5


def strategy_of(run: Run, decoder: Decoder) -> tuple[Strategy, list[tf.Variable]]:
    """Also gives the variables that it reads.

    If the run withholds its examples, it holds nothing that is particular to one or two pictures.
    """
    run = run if decoder.consults_examples else run.without_examples()
    config = run.config
    plain = config.decoding == "beam"
    clean_endings = not plain if config.clean_endings is None else config.clean_endings
    images, corpus = training_corpus(run) if clean_endings or not plain else (np.arange(0), [])
    rules = _rules(run, corpus, clean_endings, careful=config.no_repeat is None and not plain)
    text = decoder.text(run.vocabulary)
    rules = text.rules(rules)
    search = BeamSearch(
        config.beam_size, rules, config.length_penalty, config.beam_groups, config.diversity
    )
    sampler = Sampler(rules.max_tokens, config.temperature, config.top_k, config.top_p, rules)
    if plain:
        return search, []
    if config.decoding == "sample":
        return Sampling(config.beam_size, sampler, config.seed), []

    most = max(map(len, corpus), default=0)  # an image with fewer captions repeats its own
    # With no captions, two blank images make all phrases weigh alike.
    table = padded([([*own] * most)[:most] for own in corpus] or [[[]]] * 2)[
        ..., : config.max_length
    ]
    utility = CiderUtility(table, FEWEST_SHARING) if run.withholds_examples else CiderUtility(table)
    search = dataclasses.replace(search, size=min(search.size, decoder.most_beams))
    samples = Sampling(max(decoder.samples, config.beam_size - search.size), sampler, config.seed)
    if not decoder.consults_examples:
        sure = decoder.confidences if decoder.gives_confidences else None
        mutual = MutualRisk(search, samples, utility, config.beam_size, text.words, sure)
        return mutual, list(utility.variables)

    words = [[w for caption in own for w in set(caption) if w >= FIRST_WORD] for own in corpus]
    mbr = MinimumBayesRisk(search, samples, utility)
    variables: list[tf.Variable] = []
    if not run.withholds_examples:
        index = TrainingIndex(run, load_projection(run), images=images, words=words)
        mbr, variables = _with_captions(mbr, index, table, decoder.blind)
    elif len(images) >= FEWEST_IN_A_CENTRE:
        centres = CentreIndex(run, load_projection(run), images, words)
        mbr, variables = _with_centres(mbr, centres, table, decoder.blind)
    if decoder.word_prior:
        content = np.zeros(decoder.words, np.float32)
        content[[n for word, n in run.vocabulary.ids.items() if word not in FUNCTION_WORDS]] = 1
        unseen = novelty([w for w in each if w >= FIRST_WORD] for own in corpus for each in own)
        caution = min(1.0, unseen / FULL_CAUTION) ** CAUTION_POWER
        mbr = dataclasses.replace(
            mbr, word_match=decoder.word_prior.z, content=content, caution=caution
        )
    return mbr, [*variables, *utility.variables]


def _rules(run: Run, corpus: Corpus, clean_endings: bool, careful: bool) -> Rules:
    config, captions = run.config, [caption for own in corpus for caption in own]
    shared = set(shared_phrases(corpus, [1])) if run.withholds_examples else None

    def kept(words: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(word for word in words if shared is None or (word,) in shared)

    return Rules(
        config.max_length,
        config.min_length,
        3 if careful else config.no_repeat or 0,
        kept(open_words(captions)) if clean_endings else (),
        kept(repeatable_words(captions)) if careful else None,
    )


def _with_captions(
    mbr: MinimumBayesRisk, index: TrainingIndex, table: np.ndarray, blind: bool
) -> tuple[MinimumBayesRisk, list[tf.Variable]]:
    count = min(max(FEWEST_IMAGES, FEWEST_RETRIEVED // table.shape[1]), len(index))
    stored, retrieved = tf.Variable(table, trainable=False), count * table.shape[1]

    def retrieve(vector: tf.Tensor) -> tf.Tensor:
        nearest = _nearest(index, vector, count, blind)
        return tf.reshape(tf.gather(stored, nearest), [-1, retrieved, table.shape[2]])

    mbr = dataclasses.replace(mbr, retrieve=retrieve, retrieved=retrieved)
    return mbr, [stored, *index.variables]


def _with_centres(
    mbr: MinimumBayesRisk, index: CentreIndex, table: np.ndarray, blind: bool
) -> tuple[MinimumBayesRisk, list[tf.Variable]]:
    count = min(CENTRES_RETRIEVED, len(index))
    centres = CentreReferences(table, index.groups, mbr.utility)

    def retrieve(vector: tf.Tensor) -> tf.Tensor:
        return _nearest(index, vector, count, blind)

    mbr = dataclasses.replace(mbr, retrieve=retrieve, retrieved=count, centres=centres)
    return mbr, [*centres.variables, *index.variables]


def _nearest(index: TrainingIndex, vector: tf.Tensor, count: int, blind: bool) -> tf.Tensor:
    return index.nearest(tf.zeros_like(vector) if blind else vector, count)[1]
