"""What a run learns from and is scored against, given its files and a collection's answers."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import Decisions
from lyn_tf.data import Dataset
from lyn_tf.data.meaning import respelled
from lyn_tf.runs import Run
from lyn_tf.runs.answered import with_answers
from lyn_tf.runs.holding_out import with_contents, with_remembered_splits
from lyn_tf.runs.inputs import for_training
from lyn_tf.runs.references import References, references_of


@dataclass(frozen=True)
class Material:
    """`in_files` is the run's share of the data, with the annotations that it may not see too."""

    run: Run
    in_files: Dataset
    decisions: Decisions | None = None

    @classmethod
    def as_it_is_now(cls, run: Run, collection: Collection, decisions: Decisions) -> Self:
        """For a trained run, whose spellings and splits stay."""
        whole = collection.dataset
        if run.config.ignores_case and run.exists():
            whole = respelled(whole, run.shipped().tags.forms)
        return cls(run, with_contents(with_remembered_splits(run, whole), run), decisions)

    @cached_property
    def seen(self) -> Dataset:
        """What training is given."""
        seen = for_training(self.in_files, self.run.config)
        return with_answers(seen, self.decisions, self.run) if self.decisions else seen

    @cached_property
    def references(self) -> References:
        return references_of(self.in_files.examples, self.decisions)

    @property
    def revision(self) -> int:
        return self.decisions.revision if self.decisions else 0

    def in_splits(self, splits: Mapping[str, str]) -> Self:
        """With the pictures of these names in these splits."""
        examples, unlabelled = (
            tuple(
                e
                if splits.get(e.name, e.split) == e.split
                else dataclasses.replace(e, split=splits[e.name])
                for e in part
            )
            for part in (self.in_files.examples, self.in_files.unlabelled)
        )
        moved = dataclasses.replace(self.in_files, examples=examples, unlabelled=unlabelled)
        return dataclasses.replace(self, in_files=moved)
