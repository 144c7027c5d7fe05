"""Which of a model's labels a picture may be offered. Every command that suggests asks here."""

import re
from collections.abc import Callable, Collection, Mapping

from lyn_tf.collection.decisions import Decisions
from lyn_tf.collection.syntax import covered
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded, spaced
from lyn_tf.data.tasks import TASKS


class Offering:
    """Goes by `decisions` as they are when it is made.

    `deleted` has, by their pictures' names, the labels that a model learned from the data and that
    the data no longer gives.
    """

    def __init__(
        self, decisions: Decisions, deleted: Mapping[str, Collection[str]] | None = None
    ) -> None:
        self._decisions, self._deleted = decisions, deleted or {}
        self._is_tagging = TASKS[decisions.task].is_tagging
        self._never, self._usual = frozenset(map(folded, decisions.never)), decisions.merger()

    def is_open(self, example: Example) -> bool:
        """Whether the machine may add to a picture: it lacks a caption, or may have more tags."""
        of_picture = self._decisions.of(example.picture)
        if self._is_tagging:
            return not (example.complete or of_picture.complete)
        said = dict.fromkeys(map(self._key, example.annotations), True)
        return not any((said | {k: e.value for k, e in of_picture.answers.items()}).values())

    def knows_nothing_of(self, example: Example) -> bool:
        """If so, it `allows` every label."""
        is_decided = example.picture in self._decisions.pictures or example.name in self._deleted
        return not (is_decided or example.annotations or example.absent or example.complete)

    def allows(self, example: Example, *, new_only: bool = True) -> Callable[[str], bool]:
        """Nothing that was rejected, and with `new_only` nothing that the picture has either.

        Ask `is_unwanted` too, which holds for all pictures alike.
        """
        of_picture, key = self._decisions.of(example.picture), self._key
        said = dict.fromkeys(
            map(key, (*example.absent, *self._deleted.get(example.name, ()))), False
        )
        said |= dict.fromkeys(map(key, example.annotations), True)
        said |= {key(entry.label): bool(entry.value) for entry in of_picture.answers.values()}
        rejected = {label for label, is_true in said.items() if not is_true}
        true = [*example.annotations, *(e.label for e in of_picture.answers.values() if e.value)]
        implied = {key(x) for tag in true if self._is_tagging for x in covered(tag)}
        takes_more = self.takes_more(example) if new_only else self.is_open(example)

        def is_allowed(text: str) -> bool:
            # To write `Pets|Dog` is to write `Dog` too.
            parts = covered(text) if rejected and self._is_tagging else ()
            if not rejected.isdisjoint(map(key, (text, *parts))):
                return False
            return not new_only if key(text) in said or key(text) in implied else takes_more

        return is_allowed

    def keys_said_of(self, example: Example) -> set[str]:
        """Of a picture that takes more tags, `allows` refuses only those with one of these keys."""
        answered = (entry.label for entry in self._decisions.of(example.picture).answers.values())
        said = (
            *example.annotations,
            *example.absent,
            *self._deleted.get(example.name, ()),
            *answered,
        )
        return {key for tag in said for key in self.keys_of(tag)}

    def keys_of(self, tag: str) -> set[str]:
        return {self._key(each) for each in (tag, *covered(tag))}

    def takes_more(self, example: Example) -> bool:
        return self.is_open(example) and not self._decisions.of(example.picture).is_emptied

    def is_unwanted(self, text: str) -> bool:
        """A tag is unwanted as a whole, and a caption for any word or phrase that it holds."""
        if self._is_tagging:
            return folded(text) in self._never
        return any(re.search(rf"(?<!\w){re.escape(x)}(?!\w)", folded(text)) for x in self._never)

    def _key(self, text: str) -> str:
        return folded(self._usual(text)) if self._is_tagging else spaced(text)
