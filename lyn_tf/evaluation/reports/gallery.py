"""Chooses the images of the report, and gathers what each system said of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lyn_tf.data import Example
from lyn_tf.data.tasks import TAGS
from lyn_tf.evaluation.reports.comparison import Comparison
from lyn_tf.evaluation.reports.pictures import thumbnail

CAPTIONS_SHOWN = 5
TAGS_SHOWN = 10
NEIGHBORS_SHOWN = 3
BOXES_SHOWN = 4


@dataclass(frozen=True)
class Entry:
    """What one system said of an image."""

    system: str
    texts: Sequence[str]
    score: float | None


@dataclass(frozen=True)
class Place:
    """The words that were detected in one box, each with its probability."""

    box: Sequence[float]  # left, top, right and bottom; none if it is not drawn
    words: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Card:
    """`neighbors` are records of neighbors.jsonl, each with its `picture`."""

    name: str
    at_random: bool
    picture: bytes | None
    references: Sequence[str]
    entries: Sequence[Entry]
    borrower: str | None
    neighbors: Sequence[Mapping[str, Any]]
    detector: str | None
    places: Sequence[Place]


def gallery(comparison: Comparison, pictures: Mapping[str, Example], size: int) -> list[Card]:
    """Shows each system's first seed, and the neighbors and detections of the best that has any."""
    lineup = comparison.lineup
    names = list(lineup.references)
    scores = {
        name: scored.sample.by_image[0]
        for name, scored in comparison.scores[comparison.metric].items()
    }
    firsts = {system.name: system.outputs[0] for system in lineup.systems}
    borrowers = (
        n for n, o in firsts.items() if any(r.get("neighbors") for r in o.neighbors.values())
    )
    borrower = next(borrowers, None)
    records = firsts[borrower].neighbors if borrower else {}
    detector = next((name for name, output in firsts.items() if output.detections), None)
    detections = firsts[detector].detections if detector else {}
    shown = TAGS_SHOWN if lineup.gives_tags else CAPTIONS_SHOWN

    def card(at: int, at_random: bool) -> Card:
        image = names[at]
        known = {name: float(each[at]) for name, each in scores.items() if np.isfinite(each[at])}
        neighbors = records.get(image, {}).get("neighbors") or ()
        return Card(
            image,
            at_random,
            thumbnail(pictures.get(image), side=288, quality=55),
            lineup.references[image],
            [Entry(n, output.lists[image][:shown], known.get(n)) for n, output in firsts.items()],
            borrower,
            [
                each | {"picture": thumbnail(pictures.get(each["image"]), side=96, quality=45)}
                for each in neighbors[:NEIGHBORS_SHOWN]
            ],
            detector,
            _places(detections.get(image, {})),
        )

    return list(itertools.starmap(card, _choose_images(list(scores.values()), size).items()))


def _places(found: Mapping[str, Any]) -> list[Place]:
    """The boxes of the most probable words, and then the remaining words together."""
    places: dict[tuple[float, ...], list[tuple[str, float]]] = {}
    for word, score, box in itertools.zip_longest(
        *(found.get(key, ()) for key in (TAGS.kind, "scores", "boxes")), fillvalue=()
    ):
        drawn = tuple(box) in places or len(places) < BOXES_SHOWN
        places.setdefault(tuple(map(float, box)) if drawn else (), []).append((word, score))
    return list(itertools.starmap(Place, places.items()))


def _choose_images(scores: Sequence[np.ndarray], size: int) -> dict[int, bool]:
    """Image to whether it was drawn at random. Half are; the rest most divide some two systems."""
    drawn = np.random.default_rng(0).permutation(len(scores[0])).tolist()
    if len(drawn) <= size or len(scores) == 1:
        return dict.fromkeys(drawn[:size], True)
    chosen = dict.fromkeys(drawn[: (size + 1) // 2], True)
    orders = [np.argsort(one - other) for one, other in itertools.permutations(scores, 2)]
    for image in np.transpose(orders).flat:
        if len(chosen) == size:
            break
        chosen.setdefault(int(image), False)
    return chosen
