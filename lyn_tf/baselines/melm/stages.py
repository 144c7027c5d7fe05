"""Trains the stages one after another, each in a run of its own, and loads the result."""

import hashlib
from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np

from lyn_tf.baselines.melm import mert
from lyn_tf.baselines.melm.captioning import Melm
from lyn_tf.baselines.melm.detector import Detector, label_of, said_words, thresholds
from lyn_tf.baselines.melm.dmsm import Dmsm
from lyn_tf.baselines.melm.language import LanguageModel, Ngrams, tokens_of
from lyn_tf.baselines.melm.search import MOST_WORDS, Search
from lyn_tf.baselines.melm.tagging import WordTagger, word_scores
from lyn_tf.captions import captioner
from lyn_tf.captions.gru.decoder import GruDecoder
from lyn_tf.captions.ranker import CandidateRanker
from lyn_tf.core.console import say
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics.bleu import bleu_statistics
from lyn_tf.methods.fine_tuning import Network
from lyn_tf.methods.fitting import (
    Labels,
    averaged_weights,
    likelihood_loop,
    sizes_of,
    transfer_learner,
)
from lyn_tf.methods.image_model import ImageModel
from lyn_tf.methods.job import Job
from lyn_tf.methods.training_index import untrained_projection
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Run
from lyn_tf.runs.registry import LIKELIHOOD
from lyn_tf.runs.weights import Arrays, assign, by_path, prefixed, under

MOST_CAPTIONS = 100_000  # that the language model learns from, since it holds them all at once


def train(job: Job) -> None:
    """All workers train the networks. The chief does the rest."""
    run, features = job.run, job.config.melm_features
    arrays = untrained_projection(job.train.features) | detector_arrays(job)
    if features in ("dmsm", "gru"):
        say("DMSM, which compares images with captions.")
        make = partial(Dmsm, **sizes_of(run))
        arrays |= prefixed("dmsm", _train_network(job, "dmsm", make, captioner.labels_of))
    if features == "gru":
        say("The gru baseline, whose scores help to rank.")
        stage = job.stage("gru", method=LIKELIHOOD, decoder="gru")
        captioner.train(stage)
        arrays |= prefixed("gru", averaged_weights(stage))
    if job.cluster.is_chief:
        kept, inputs = run.stage("language"), under("detector", arrays)
        arrays |= _save_unless_current(kept, inputs, lambda: _fit_language_model(job, arrays))
        _save_unless_current(run, arrays, lambda: arrays | _tune_ranking(job, arrays))


def load(run: Run) -> Melm:
    return _melm_of(run, run.best())


def load_exported(run: Run) -> WordTagger:
    return _tagger(run, run.best())


def detector_arrays(job: Job) -> Arrays:
    """Trains the word detectors, and gives what `load_detector` reads."""
    regions = _grid_regions(job)
    return {"grid": np.asarray(regions)} | prefixed("detector", train_detector(job, regions))


def load_detector(run: Run, arrays: Arrays) -> Detector:
    detector = new_detector(run, int(arrays["grid"]))
    assign(by_path(detector), under("detector", arrays))
    return detector


def train_detector(job: Job, regions: int, *, whole_only: bool = False) -> Arrays:
    say("The word detectors.")
    make = partial(new_detector, job.run, regions, whole_only=whole_only)
    return _train_network(job, "classifier" if whole_only else "detector", make, _word_labels)


def network_to_tune(job: Job) -> Network:
    """The word detectors, as in Fang et al. 2015."""
    regions = _grid_regions(job)
    make = partial(new_detector, job.run, regions)
    return Network(make, train_detector(job, regions), partial(_word_labels, job))


def new_detector(run: Run, regions: int, *, whole_only: bool = False) -> Detector:
    sizes = {key: value for key, value in sizes_of(run).items() if key != "units"}
    return Detector(**sizes, grid=regions, whole_only=whole_only)


def _grid_regions(job: Job) -> int:
    """0 for the user's own regions, which lie on no grid."""
    return len(job.train.features.load(0)) - 1 if job.run.description.encoder else 0


def _train_network(
    job: Job, name: str, make: Callable[[], ImageModel], labels_of: Callable[[Job, Encoded], Labels]
) -> Arrays:
    """Trains a model whose `nll` is its mean loss of a label. Gives its best weights."""
    stage, labels = job.stage(name, goal="nll"), partial(labels_of, job)
    learner, groups = transfer_learner(stage, make, labels(job.train))
    likelihood_loop(stage, learner, groups, make(), labels, "nll").fit()
    return averaged_weights(stage)


def _save_unless_current(run: Run, inputs: Arrays, compute: Callable[[], Arrays]) -> Arrays:
    """Keeps the result as the run's model. It is made again if more epochs change its `inputs`."""
    digest = hashlib.sha256(b"".join(inputs[name].tobytes() for name in sorted(inputs))).digest()
    if not run.has_model() or run.best()["inputs"].tobytes() != digest:
        run.save_best(compute() | {"inputs": np.frombuffer(digest, np.uint8)})
    return run.best()


def _captions(job: Job, data: Encoded) -> list[list[list[int]]]:
    encode, most = job.run.vocabulary.encode, job.config.max_length
    return [[encode(text)[:most] for text in example.annotations] for example in data.examples]


def _word_labels(job: Job, data: Encoded) -> Labels:
    return [[label_of(own)] for own in _captions(job, data)]


def _fit_language_model(job: Job, arrays: Arrays) -> Arrays:
    say("The language model.")
    detector, val = load_detector(job.run, arrays), job.val_sample()
    said = said_words(_captions(job, val), detector.words)
    lowest = thresholds(word_scores(detector, val.features), said)
    detected = WordTagger(detector, lowest, job.run.vocabulary, 1).detected(job.train.features)
    pairs = [
        (caption, found)
        for own, found in zip(_captions(job, job.train), detected, strict=True)
        for caption in own
    ]
    drawn = np.random.default_rng(job.config.seed).permutation(len(pairs))[:MOST_CAPTIONS]
    captions, detections = zip(*(pairs[place] for place in sorted(drawn)), strict=True)
    ngrams = Ngrams.of(captions, len(job.run.vocabulary))
    tokens = tokens_of(ngrams, captions, detections)
    model = LanguageModel.fit(ngrams, tokens, score=job.config.melm_features != "baseline")
    return {"thresholds": lowest, "ngrams": ngrams.keys, "language": model.weights}


def _tune_ranking(job: Job, arrays: Arrays) -> Arrays:
    say("The ranking, by MERT on validation data.")
    val, melm = job.val_sample(), _melm_of(job.run, arrays)
    words = [tokenize(form) for form in job.run.vocabulary.forms]
    features, statistics = [], []
    for example, (candidates, rows) in zip(val.examples, melm.lists(val.features), strict=True):
        captions = [[*chain(*(words[word] for word in each))] for each in candidates.captions]
        references = [list(map(tokenize, example.annotations))]
        statistics.append(bleu_statistics(captions, references, np.zeros(len(captions), int)))
        features.append(rows)
    tables = mert.stack_padded(features), mert.stack_padded(statistics)
    weights = mert.tune(*tables, job.config.seed)
    names = (*mert.NAMES, "dmsm", "gru")
    trials = [
        (dict(zip(names, each.tolist(), strict=False)), mert.bleu_of(tables[0] @ each, tables[1]))
        for each in (np.eye(len(weights))[0], weights)
    ]
    job.run.record_tuning("bleu_4", trials)
    say(f"MERT takes validation bleu_4 from {trials[0][1]:.3f} to {trials[1][1]:.3f}.")
    return {"ranking": weights}


def _tagger(run: Run, arrays: Arrays) -> WordTagger:
    detector, count = load_detector(run, arrays), run.config.beam_size
    return WordTagger(detector, arrays["thresholds"], run.vocabulary, count)


def _melm_of(run: Run, arrays: Arrays) -> Melm:
    config = run.config
    model = LanguageModel(Ngrams(arrays["ngrams"]), arrays["language"])
    longest = max(config.min_length, min(MOST_WORDS, config.max_length))
    settings, dmsm, gru = sizes_of(run), None, None
    if weights := under("dmsm", arrays):
        assign(by_path(dmsm := Dmsm(**settings)), weights)
    if weights := under("gru", arrays):
        assign(by_path(decoder := GruDecoder(**settings)), weights)
        gru = CandidateRanker(decoder)
    search, ranking = Search(model, longest, config.min_length), arrays.get("ranking", np.zeros(0))
    return Melm(run.vocabulary, _tagger(run, arrays), search, dmsm, gru, ranking)
