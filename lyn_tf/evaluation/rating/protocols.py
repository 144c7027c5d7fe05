"""What raters are asked, and the measures that their answers give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

OVERALL = "overall"  # stands for the mean of a rater's answers about one caption


@dataclass(frozen=True)
class Question:
    """`options` map a label to its stored value.

    A question about both captions of a pair has `if_same`, its answer where they are the same.
    """

    key: str
    text: str
    options: Mapping[str, int]
    if_same: int | None = None

    @property
    def of_pair(self) -> bool:
        return self.if_same is not None


@dataclass(frozen=True)
class Measure:
    """The median or mean of a question's answers, or the share of them that are `counted`."""

    question: str
    summary: Literal["median", "mean", "share"]
    meaning: str
    counted: Sequence[int] = ()


@dataclass(frozen=True)
class Protocol:
    title: str
    about: str
    questions: Sequence[Question]
    measures: Mapping[str, Measure]
    deciding: str

    @property
    def paired(self) -> bool:
        """Whether each caption is shown beside a human one."""
        return any(question.of_pair for question in self.questions)


def _scale(*labels: str) -> dict[str, int]:
    return {label: value for value, label in enumerate(labels, 1)}


_AGREEMENT = _scale("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
_LIKERT = {
    "grammaticality": "This description is grammatically correct.",
    "main_aspects": "This description describes the main aspects of this image.",
    "correctness": "This description does not include extraneous or incorrect information.",
    "order": "The objects described are mentioned in a reasonable order.",
    "humanlikeness": "It sounds like a person wrote this description.",
}
# The values are for the system's caption standing as A. As B, their signs turn.
PREFERENCE = Question(
    "preference",
    "Which describes the image better?",
    {"A is better": 1, "They are equal": 0, "B is better": -1},
    if_same=0,
)
_BETTER_OR_EQUAL = Measure(
    "preference", "share", "How often the caption was found at least as good as a human's.", [0, 1]
)

PROTOCOLS = {
    "likert": Protocol(
        "Likert ratings",
        "The median (mean, standard deviation) of answers from 1, strongly disagree, to 5, "
        "strongly agree, with each image weighing the same. overall is the mean of the five "
        "items, with its 95% interval over images.",
        [Question(key, text, _AGREEMENT) for key, text in _LIKERT.items()],
        {key: Measure(key, "median", f"Agreement with “{text}”") for key, text in _LIKERT.items()}
        | {OVERALL: Measure(OVERALL, "mean", "The mean of the five answers, from 1 to 5.")},
        deciding=OVERALL,
    ),
    "preference": Protocol(
        "Against a human caption",
        "How often raters found the system's caption equal to a human's, or better, with 95% "
        "intervals over images.",
        [PREFERENCE],
        {
            "equal": Measure("preference", "share", "How often raters found the two equal.", [0]),
            "better": Measure("preference", "share", "How often they preferred the system's.", [1]),
            "better_or_equal": _BETTER_OR_EQUAL,
        },
        deciding="better_or_equal",
    ),
    "m1-m5": Protocol(
        "M1 to M5",
        "M1: better than a human caption or equal to it. M2: taken for a person's. M3: "
        "correctness, 1 to 5. M4: detail, 1 to 5. M5: similar to a human caption. With 95% "
        "intervals over images.",
        [
            Question("turing", "Who wrote it?", {"A machine": 0, "A person": 1}),
            Question(
                "correctness",
                "How correct is it?",
                _scale("Wrong", "Mostly wrong", "Half right", "Mostly right", "Right"),
            ),
            Question(
                "detail",
                "How much detail does it give?",
                _scale("None", "Little", "Some", "Much", "Very much"),
            ),
            PREFERENCE,
            Question("similar", "Are the two similar?", {"No": 0, "Yes": 1}, if_same=1),
        ],
        {
            "M1": _BETTER_OR_EQUAL,
            "M2": Measure("turing", "share", "How often it was taken for a person's.", [1]),
            "M3": Measure("correctness", "mean", "How correct it is, from 1 to 5."),
            "M4": Measure("detail", "mean", "How much detail it gives, from 1 to 5."),
            "M5": Measure("similar", "share", "How often it was found similar to a human's.", [1]),
        },
        deciding="M1",
    ),
}
