"""Trains and loads the methods that write captions from detections by a grammar."""

import hashlib
import json
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lyn_tf.baselines.grammar.corpus import read_captions
from lyn_tf.baselines.grammar.detection_files import Detections
from lyn_tf.baselines.grammar.generators.generator import Generator
from lyn_tf.baselines.grammar.scene import Scene
from lyn_tf.baselines.grammar.statistics import Statistics
from lyn_tf.baselines.grammar.trees import bracketed
from lyn_tf.baselines.grammar.word_scenes import CHOICES, WordScenes
from lyn_tf.baselines.grammar.wordnet import load_wordnet
from lyn_tf.baselines.melm import stages
from lyn_tf.baselines.melm.detector import Detector, said_words
from lyn_tf.baselines.melm.tagging import AT_ONCE, word_scores
from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.core.console import progress, say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import check_version
from lyn_tf.core.textfiles import corpus_text
from lyn_tf.data import Dataset, Example
from lyn_tf.data.tasks import TAGS
from lyn_tf.evaluation.metrics.captions import best_cider
from lyn_tf.methods.graph import tensors
from lyn_tf.methods.job import Job
from lyn_tf.methods.prediction import Prediction
from lyn_tf.methods.training_index import untrained_projection
from lyn_tf.pretrained.features import Features
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.weights import Arrays

VERSION = 1  # of the JSON that a run keeps among its arrays
MOST_TUNED_ON, MOST_ROUNDS = 500, 3
MOST_COMPARED = 20_000  # the training images in which synonyms are sought

Options = Mapping[str, Any]
network_to_tune = stages.network_to_tune  # the word detectors


@dataclass
class FromFile:
    """Describes the objects of `--detections`."""

    generator: Generator
    found: Detections
    count: int

    def predict_named(self, examples: Sequence[Example]) -> list[Prediction]:
        return [captions_of(self.generator, self.found.scene_of(e), self.count) for e in examples]


@dataclass
class FromWords:
    """Describes what the run's word detectors find."""

    generator: Generator
    detector: Detector
    words: WordScenes
    options: Options
    count: int

    def scenes(self, features: Features) -> Iterator[Scene]:
        return (self.words.scene(*each, self.options) for each in _detect(self.detector, features))

    def predict(self, features: Features) -> list[Prediction]:
        return [captions_of(self.generator, scene, self.count) for scene in self.scenes(features)]

    def detections(self, features: Features) -> list[Prediction]:
        found = []
        for scene in self.scenes(features):
            own = [
                *(one for each in scene.objects for one in (each, *each.attributes)),
                *scene.actions,
            ]
            own.sort(key=lambda each: -each.score)
            boxes = tuple(each.box for each in own if each.box)
            found.append(
                Prediction(tuple(e.id for e in own), tuple(e.score for e in own), TAGS.kind, boxes)
            )
        return found


def captions_of(generator: Generator, scene: Scene, count: int) -> Prediction:
    """Where two trees have the same words, the better one is kept."""
    found: dict[str, Any] = {}
    for score, tree in generator.generate(scene, count) if scene.objects else ():
        found.setdefault(tree.text(), (score, bracketed(tree), tree.words()))
    scores, trees, words = zip(*found.values(), strict=True) if found else ((), (), ())
    return Prediction(tuple(found), scores, trees=trees, words=words)


def check(config: Config, dataset: Dataset) -> None:
    load_wordnet()
    if config.detections:
        _val_scenes(config, dataset.split("val"))
    read_captions(dataset, _corpus(config), config.encoding).check()


def train(job: Job) -> None:
    """All workers train the word detectors. The chief does the rest."""
    run, config, arrays = job.run, job.config, untrained_projection(job.train.features)
    state = _statistics(job) if job.cluster.is_chief else {}
    if not config.detections:
        arrays |= stages.detector_arrays(job)
    if job.cluster.is_chief:
        inputs = [json.dumps(state).encode(), *(arrays[name].tobytes() for name in sorted(arrays))]
        _save_unless_current(run, inputs, lambda: _tune_options(job, state, arrays), arrays)


def load(run: Run) -> FromFile | FromWords:
    config, arrays = run.config, run.best()
    saved = _stored_grammar(run, arrays)
    statistics = Statistics(**saved["statistics"])
    generator = _generator_class(config)(statistics, **saved["options"])
    if config.detections:
        return FromFile(generator, _detections(config), config.beam_size)
    if "grid" not in arrays:
        raise LynError(f"{run.path} has no word detectors: give --detections PATH")
    detector = stages.load_detector(run, arrays)
    words = WordScenes(statistics, _detector_words(run, detector), saved["synonyms"])
    return FromWords(generator, detector, words, saved["options"], config.beam_size)


def coordinate_ascent(
    choices: Mapping[str, Sequence[Any]], score: Callable[[Options], float]
) -> list[tuple[dict[str, Any], float]]:
    """Tries each option's values in turn, and keeps any that is better. Gives all trials."""
    best = {name: values[0] for name, values in choices.items()}
    trials = [(best, top := score(best))]
    for name, values in list(choices.items()) * MOST_ROUNDS:
        for value in values:
            if all((options := best | {name: value}) != tried for tried, _ in trials):
                trials.append((options, found := score(options)))
                best, top = (options, found) if found > top else (best, top)
    return trials


def _statistics(job: Job) -> dict[str, Any]:
    """Kept in a run of its own, so that a resumed run parses nothing again."""
    config, corpus = job.config, _corpus(job.config)
    texts = [text for example in job.train.examples for text in example.annotations]

    def count() -> dict[str, Any]:
        captions = read_captions(job.dataset, corpus, config.encoding)
        if captions.held_out:
            say(f"{captions.held_out:,} sentences of {corpus} are held-out references: left out.")
        sentences = captions.parsed()
        say(f"Counting words in {len(sentences):,} parsed texts.")
        return {"statistics": Statistics.fit(sentences).state()}

    inputs = [json.dumps([texts, corpus and corpus_text(corpus, config.encoding)]).encode()]
    return _save_unless_current(job.run.stage("statistics"), inputs, count, {})["statistics"]


def _tune_options(job: Job, state: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Chooses the options by the best caption's CIDEr on validation data."""
    config, kind, statistics = job.config, _generator_class(job.config), Statistics(**state)
    val, synonyms = job.val_sample(), []
    val = val.take(range(len(val.examples))[:MOST_TUNED_ON])
    if config.detections:
        choices, given = kind.choices, _val_scenes(config, job.val.examples)[:MOST_TUNED_ON]
        references = [example.annotations for example, _ in given]
    else:
        choices, detector = {**CHOICES, **kind.choices}, stages.load_detector(job.run, arrays)
        synonyms = _synonyms(job, statistics, detector)
        words = WordScenes(statistics, _detector_words(job.run, detector), synonyms)
        found = list(_detect(detector, val.features))
        references = [example.annotations for example in val.examples]

    def cider(options: Options) -> float:
        generator = kind(statistics, **options)
        scenes = (
            [s for _, s in given]
            if config.detections
            else [words.scene(*e, options) for e in found]
        )
        advance(1)
        return best_cider([[generator.generate(s, 1)[0][1].text()] for s in scenes], references)

    with progress("Trying options", MOST_ROUNDS * sum(map(len, choices.values()))) as advance:
        trials = coordinate_ascent(choices, cider)
    options, score = max(trials, key=lambda trial: trial[1])
    job.run.record_tuning("cider", trials)
    say(f"Of {len(trials)} sets of options, the best has a validation cider of {score:.3f}.")
    return {"statistics": state, "synonyms": synonyms, "options": options}


def _synonyms(job: Job, statistics: Statistics, detector: Detector) -> list[Any]:
    words = WordScenes(statistics, _detector_words(job.run, detector))
    if not words.has_nouns:
        raise LynError(
            f"{job.dataset.source}: no common word of its captions is an English noun for a thing, "
            f"so --method {job.config.method} has nothing to describe; choose another method"
        )
    count, encode = len(job.train.examples), job.run.vocabulary.encode
    data = job.train.take(range(0, count, 1 + count // MOST_COMPARED))
    said = [said_words([[encode(t)] for t in e.annotations], detector.words) for e in data.examples]
    return words.find_synonyms(np.exp(word_scores(detector, data.features)), said)


def _save_unless_current(
    run: Run, inputs: list[bytes], compute: Callable[[], dict[str, Any]], arrays: Arrays
) -> dict[str, Any]:
    """Keeps the result and `arrays` as the run's model, and makes it again for other `inputs`."""
    digest = hashlib.sha256(b"".join(inputs)).hexdigest()
    if run.has_model() and (saved := _stored_grammar(run, run.best()))["inputs"] == digest:
        return saved
    saved = {"version": VERSION, "inputs": digest} | compute()
    run.save_best(arrays | {"grammar": np.frombuffer(json.dumps(saved).encode(), np.uint8)})
    return saved


def _stored_grammar(run: Run, arrays: Arrays) -> dict[str, Any]:
    saved = json.loads(arrays["grammar"].tobytes())
    check_version(saved["version"], VERSION, run.path)
    return saved


def _val_scenes(config: Config, examples: Sequence[Example]) -> list[tuple[Example, Scene]]:
    detections = _detections(config)
    found = [(e, scene) for e in examples if (scene := detections.scene_of(e)).objects]
    if not found:
        raise LynError(
            f"{config.detections} has no object for any validation image: it names images such as "
            f"{next(iter(detections.scenes))!r}, and the data such as {examples[0].name!r}; "
            "give the data's own detections, or a lower --detection-threshold"
        )
    return found


def _detect(
    detector: Detector, features: Features
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Each image's probability and box for each word. The user's own regions have no boxes."""
    for chunk in features.chunks(AT_ONCE):
        scores, places = (part.numpy() for part in detector.detect(*tensors(features, chunk)))
        for own, best in zip(np.exp(scores), places, strict=True):
            yield own, detector.boxes.corners[best] if detector.boxes else None


def _detector_words(run: Run, detector: Detector) -> list[str]:
    return [form.lower() for form in run.vocabulary.forms[FIRST_WORD:][: detector.words]]


def _generator_class(config: Config) -> type[Generator]:
    return pkgutil.resolve_name(str(config.method_entry.generator))


def _detections(config: Config) -> Detections:
    return Detections(Path(str(config.detections)), config.detection_threshold, config.encoding)


def _corpus(config: Config) -> Path | None:
    return Path(config.text_corpus) if config.text_corpus else None
