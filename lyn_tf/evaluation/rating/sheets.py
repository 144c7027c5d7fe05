"""One rater's pages, in an order of their own, with nothing on them that tells who wrote what."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lyn_tf.evaluation.rating.protocols import PREFERENCE, Question
from lyn_tf.evaluation.rating.study import Answer, Study, Trial


class Field(NamedTuple):
    """A question as it is put. `values` are what its options, in order, are stored as."""

    question: Question
    of_reference: bool
    values: list[int]
    letter: str  # of the caption that it asks about, where there are two


@dataclass(frozen=True)
class Sheet:
    key: str
    trial: Trial
    captions: dict[str, str]  # by letter
    fields: list[Field]


def trials_in_order(study: Study, rater: str) -> dict[str, Trial]:
    """Trials by their keys. An image's stay together, so stopping early leaves whole sets."""
    places = {image: _digest(study, rater, f"image {image}") for image in study.images}
    keyed = {_digest(study, rater, f"trial {id}"): trial for id, trial in study.trials.items()}
    return dict(sorted(keyed.items(), key=lambda item: (places[item[1].image], item[0])))


def sheet(study: Study, rater: str, key: str, trial: Trial) -> Sheet:
    """A caption that is paired with itself is shown once, and no question compares the two."""
    questions = [q for q in study.protocol.questions if not (q.of_pair and trial.is_tie)]
    swapped = int(_digest(study, rater, f"side {trial.id}"), 16) % 2 == 1
    sides = {"": (trial.caption, False)}
    if trial.reference is not None and not trial.is_tie:
        both = [(trial.caption, False), (trial.reference, True)]
        sides = dict(zip("AB", reversed(both) if swapped else both, strict=True))
    fields = [
        Field(question, of_reference, list(question.options.values()), letter)
        for letter, (_, of_reference) in sides.items()
        for question in questions
        if not question.of_pair
    ]
    for question in questions:
        if question.of_pair:
            sign = -1 if swapped and question is PREFERENCE else 1
            fields.append(Field(question, False, [sign * v for v in question.options.values()], ""))
    return Sheet(key, trial, {letter: text for letter, (text, _) in sides.items()}, fields)


def implied_answers(
    study: Study, rater: str, trial: Trial, given: Sequence[Answer]
) -> list[Answer]:
    """The answers that go without asking, where a caption is paired with itself."""
    if not trial.is_tie:
        return []
    return [answer._replace(of_reference=True) for answer in given] + [
        Answer(rater, trial.id, False, question.key, question.if_same)
        for question in study.protocol.questions
        if question.if_same is not None
    ]


def _digest(study: Study, rater: str, what: str) -> str:
    return hmac.digest(study.secret.encode(), f"{what} {rater}".encode(), "sha256").hex()[:16]
