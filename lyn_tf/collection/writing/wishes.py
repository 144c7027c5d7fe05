"""What each picture should have: what people decided, and what a model suggests."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from lyn_tf.collection.decisions import BY_EDIT, Decisions
from lyn_tf.collection.last_seen import ANSWER, MACHINE
from lyn_tf.collection.offering import Offering
from lyn_tf.collection.syntax import covered
from lyn_tf.data import Example
from lyn_tf.data.meaning import folded, spaced
from lyn_tf.data.tasks import TASKS


@dataclass(frozen=True, slots=True)
class Label:
    """A tag or a caption. Only a machine's may have a `confidence`.

    One that came `by_edit` is in the user's files already, and is only kept from being hidden.
    """

    text: str
    by_machine: bool = False
    confidence: float | None = None
    by_edit: bool = False


@dataclass(frozen=True)
class Suggestions:
    """A model's labels for each picture, the best first, and all the tags that it `rated`.

    `deleted` is as `Offering` takes it.
    """

    by_picture: Mapping[bytes, list[Label]] = field(default_factory=dict)
    rated: Collection[str] = ()
    deleted: Mapping[str, Collection[str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Wishes:
    """For one picture and one task.

    Attributes:
        labels: people's, oldest first, and then the machine's, the best first.
        rejected: the labels that must not be written.
        held: accepted labels that are not written, since they left the files in an unclear way.
        withdraws: says of a label that we wrote, and of its origin, whether it is to go.
        is_asked_for: false for the other task, whose labels are only kept up.
    """

    labels: list[Label]
    rejected: list[str]
    held: list[str]
    withdraws: Callable[[str, str | None], bool]
    is_asked_for: bool = True


class Wisher:
    """Makes the wishes of one task. With `restores`, held labels are written again."""

    def __init__(
        self,
        decisions: Decisions,
        suggestions: Suggestions | None = None,
        *,
        restores: bool = False,
    ) -> None:
        self._decisions, self._restores = decisions, restores
        self._suggestions, self._is_tagging = suggestions, TASKS[decisions.task].is_tagging
        self._key = folded if self._is_tagging else spaced
        self._offering = Offering(decisions, suggestions.deleted if suggestions else None)
        self._rated = frozenset(map(folded, suggestions.rated if suggestions else ()))

    def has_any(self, example: Example) -> bool:
        suggested = self._suggestions and self._suggestions.by_picture.get(example.picture)
        return bool(suggested) or example.picture in self._decisions.pictures

    def of(self, example: Example, *, is_emptied: bool = False) -> Wishes:
        """The machine adds nothing where a person has emptied the labels."""
        key, of_picture = self._key, self._decisions.of(example.picture)
        answers = {key(entry.label): entry for entry in of_picture.answers.values()}
        yes = {k: entry for k, entry in answers.items() if entry.value}
        no = {key(tag): tag for tag in example.absent if key(tag) not in yes}
        no |= {k: entry.label for k, entry in answers.items() if not entry.value}
        labels = [Label(e.label, by_edit=e.how == BY_EDIT) for e in yes.values()]
        if self._suggestions is None:
            edited = [x for x in (labels if self._is_tagging else labels[-1:]) if x.by_edit]
            return Wishes(edited, [*no.values()], [], lambda text, _: key(text) in no, False)

        held = set() if self._restores else {key(e.label) for e in of_picture.held.values()}
        known, is_open = set(map(key, example.annotations)), self._offering.is_open(example)
        offered = self._suggestions.by_picture.get(example.picture)
        allows = self._offering.allows(example)
        suggested = [label for label in offered or () if allows(label.text)]
        suggested = [each for each in suggested if not self._offering.is_unwanted(each.text)]
        suggested = suggested[: None if self._is_tagging else 1]
        kept = known | {key(label.text) for label in suggested}
        if self._is_tagging:
            kept = kept.union(*map(covered, [*example.annotations, *(x.text for x in labels)]))

        def withdraws(text: str, origin: str | None) -> bool:
            if key(text) in no or key(text) in yes or origin != MACHINE:
                return key(text) in no or (origin == ANSWER and key(text) not in yes)
            is_rated = offered is not None and (key(text) in self._rated or not self._is_tagging)
            is_doubted = is_rated or not is_open or self._offering.is_unwanted(text)
            return is_doubted and key(text) not in kept

        labels += [] if is_emptied else suggested
        waiting = [label.text for label in labels if key(label.text) in held]
        labels = [label for label in labels if key(label.text) not in held]
        return Wishes(labels, [*no.values()], waiting, withdraws)
