"""Tag suggestions for a run's whole collection, which learn from the reviewer's answers."""

import dataclasses

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.data import Example
from lyn_tf.data.text import Tags
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.text_tower import has_text_tower
from lyn_tf.pretrained.word_vectors import word_vectors
from lyn_tf.runs import Run
from lyn_tf.runs.answered import with_answers
from lyn_tf.runs.inputs import capped, for_training
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.linear.learning import Learner
from lyn_tf.tags.linear.questions import worth_asking
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.linear.training import chosen_trial, evidence_of, inherited
from lyn_tf.tags.linear.trials import trials_of


class TagSuggester:
    """Rates every tag on every picture of a run's data. TensorFlow must have been imported.

    It starts from the run's own model if that is linear and nothing has been answered, and else
    trains a linear one. The run is not changed: `lyn update` does that.

    Attributes:
        examples: the pictures, with the tags that the data gives them.
        tags: the names of the tags. `retrain` may add to their end.
        confidences: [pictures, tags].
        scale: a sentence on what set their scale.
    """

    def __init__(self, run: Run, collection: Collection) -> None:
        run.require_model()
        self._decisions = collection.new_decisions()
        self._run, self._source = run, encoding.source_of(run)
        dataset = for_training(capped(collection.dataset, run.config), run.config)
        self._data = encoding.encode_collection(run, self._source, dataset).without_regions()
        self.examples = self._data.examples
        self._dataset = dataclasses.replace(
            dataset,
            examples=tuple(e for e in self.examples if e.annotations),
            unlabelled=tuple(e for e in self.examples if not e.annotations),
        )
        self._tags, self._is_linear = run.tags, run.config.tagger == LINEAR
        if self._is_linear and not any(self._decisions.of(e.picture).said for e in self.examples):
            self._gather(self.examples)
            shipped = run.shipped()
            self._rate(LinearTagger.from_arrays(shipped.best()), shipped.tags)
        else:
            self.retrain()

    def retrain(self) -> None:
        """Fits the tagger anew to the data and the answers, with the run's settings."""
        self._decisions.refresh()
        run, answered = self._run, with_answers(self._dataset, self._decisions, self._run)
        by_name = {example.name: example for example in (*answered.examples, *answered.unlabelled)}
        self._gather([by_name[example.name] for example in self.examples])
        trial = chosen_trial(run) if self._is_linear else None
        if not (trial and trial.loss):
            trial = trials_of(None, borrows=True)[0]
        train, val = self._known[self._trains], self._known[self._validates]
        train, tuned = train + inherited(run, self._tags, train), bool(run.config.fine_tune_blocks)
        learner = Learner(train, val, self._names(), seen_in_training=tuned)
        self._rate(learner.tagger(trial, run.config.tags_per_image), self._tags)

    def worth_asking(self, count: int) -> list[tuple[int, int]]:
        """Pairs of a picture and a tag, those whose answers would teach the most first."""
        known, places = self._known[self._trains], np.flatnonzero(self._trains)
        found = worth_asking(self.confidences[places], self._features[places], known, count)
        return [(int(places[picture]), tag) for picture, tag in found]

    def neighbors(self, picture: int, tag: int | None, count: int) -> list[int]:
        """The training pictures most like this one, among those with `tag`, or with any."""
        has = self._known.is_tagged if tag is None else self._known.present[:, tag]
        places = np.flatnonzero(has & self._trains)
        places = places[places != picture]
        cosines = self._features[places] @ self._features[picture]
        return places[np.argsort(-cosines, kind="stable")[:count]].tolist()

    def _gather(self, examples: list[Example]) -> None:
        trains = {"", "train", *(["val", "test"] if self._run.config.final_fit else [])}
        self._trains = np.array([e.split in trains for e in examples])
        self._validates = np.array([e.split == "val" for e in examples]) & ~self._trains
        taught = (tag for e in examples if e.split in trains for tag in e.annotations)
        self._tags = Tags.build(taught).after(self._tags)
        self._known = evidence_of(self._run, self._tags, Encoded(examples, self._data.features, []))

    def _names(self) -> np.ndarray:
        run, source = self._run, self._source
        wanted = run.config.word_prior or not self._is_linear
        if wanted and source and has_text_tower(source.key):
            return word_vectors(self._tags, source.key, run.config)
        return np.zeros((len(self._tags), run.description.width))

    def _rate(self, tagger: LinearTagger, its_tags: Tags) -> None:
        """A tag that the data has gained since `tagger` was trained gets no confidence."""
        seen = tagger.space(self._known.vectors)
        confidences = np.zeros(self._known.present.shape, np.float32)
        confidences[:, [self._tags.ids[tag] for tag in its_tags.forms]] = tagger.confidences(seen)
        self._features, self.confidences = seen.features, confidences
        self.tags, self.scale = list(self._tags.forms), tagger.scale.source
