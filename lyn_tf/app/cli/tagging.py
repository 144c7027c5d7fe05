"""Has `lyn predict` suggest the same tags as the review page and `lyn apply`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lyn_tf.app.model import Model
from lyn_tf.app.run_backend import RunBackend
from lyn_tf.collection.collection import Collection
from lyn_tf.collection.offering import Offering
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Example
from lyn_tf.methods.prediction import Prediction
from lyn_tf.pretrained.encoding import source_of
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import decisions_of, open_collection
from lyn_tf.runs.deleted import deleted_labels
from lyn_tf.runs.holding_out import identified
from lyn_tf.runs.inputs import for_training
from lyn_tf.runs.material import Material
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.current import current_model, trained_model
from lyn_tf.tags.linear.lists import TagLists


class Tagging:
    """Joins a tagger's run and its collection, which may be open already, to some pictures.

    Attributes:
        most_hidden: the most tags that `hidden` gives for a picture that can get any.
        stamp: changes with the answers.
        count: the tags that can be suggested, once it has given its `model`.
    """

    def __init__(
        self, run: Run, examples: Sequence[Example], collection: Collection | None, new_only: bool
    ) -> None:
        self._run, self._new_only, self._examples = run, new_only, list(examples)
        decisions = decisions_of(run)
        if not collection and decisions and decisions.pictures:
            try:
                collection = open_collection(run)
            except LynError as error:
                say(f"The tagger does not learn from your newer answers, since {error}.")
        self._collection, deleted = collection, {}
        first = next((e.image for e in examples if isinstance(e.image, Path)), None)
        decisions = decisions_of(run, first) or (collection.decisions if collection else None)
        if collection and new_only:
            dataset = collection.dataset
            deleted = deleted_labels(run, (*dataset.examples, *dataset.unlabelled))
            if run.config.fully_tagged:
                seen = for_training(dataset, run.config)
                whole = {e.name for e in (*seen.examples, *seen.unlabelled) if e.complete}
                self._examples = [
                    dataclasses.replace(e, complete=e.name in whole) for e in examples
                ]
        self._offering = Offering(decisions, deleted) if decisions else None
        self.most_hidden = max(len(e.annotations) + len(e.absent) for e in examples)
        self.stamp = [decisions.revision] if decisions and decisions.pictures else []
        if decisions and decisions.pictures:
            pictures = dict(decisions.database.rows("SELECT * FROM hashes"))

            def as_known(e: Example) -> Example:
                found = (pictures.get(each, each) for each in (e.picture, e.content))
                known = next((each for each in found if each in decisions.pictures), e.picture)
                return dataclasses.replace(e, picture=known)

            self._examples = list(map(as_known, identified(self._examples, run)))
            self.most_hidden += max(len(each.answers) for each in decisions.pictures.values())
            self.most_hidden += len(decisions.never)

    def model(self, overrides: dict[str, Any]) -> Model:
        """Features come from the store, as for the other commands, unless a precision is given."""
        run = self._run.with_settings(**{"precision": "float32"} | overrides)
        self.count, collection, lists = len(run.shipped().tags), self._collection, None
        if run.config.tagger == LINEAR:
            tagger, tags, _ = trained_model(run)
            if collection and collection.decisions.pictures:
                material = Material.as_it_is_now(run, collection, collection.decisions)
                tagger, tags, _ = current_model(material, source_of(run))
            self.count, lists = len(tagger.offered), TagLists(tagger, tags, run.config.beam_size)
            say(tagger.scale.source)
        else:
            import_tensorflow(run.config.onednn)
        backend = RunBackend(run, lists)
        if "precision" not in overrides:
            backend.use_store()
        return Model(backend)

    def hidden(self, place: int, found: Prediction) -> Sequence[str]:
        """Those of the tags for the picture at `place` that are not to be suggested."""
        if not (offering := self._offering):
            return self._examples[place].absent
        allows = offering.allows(self._examples[place], new_only=self._new_only)
        return [tag for tag in found.tags if offering.is_unwanted(tag) or not allows(tag)]
