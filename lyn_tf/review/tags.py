"""The review of a tagger, whose confidences are all known beforehand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.decisions import IN_A_GRID
from lyn_tf.collection.writing.wishes import Suggestions
from lyn_tf.review.applying import tag_suggestions
from lyn_tf.review.open_pairs import OpenPairs
from lyn_tf.review.settling import is_settled
from lyn_tf.review.state import LIKELY, NEIGHBORS, Json, Review, Suggestion
from lyn_tf.tags.ratings import Ranking, Said

if TYPE_CHECKING:
    from lyn_tf.tags.suggesting import TagSuggester

FEWEST_SHOWN, MOST_SHOWN = 8, 30  # suggestions for one picture
BEST, DOUBTFUL, UNLIKELY, HAVING = GRIDS = ("best", "doubtful", "unlikely", "having")
_ASKED_AT_ONCE = 200  # questions, which take the model a while to choose
_SEEN_WHOLE = 2  # grids; so few likely pictures are shown in their order


class TagReview(Review):
    """A picture and a tag are *open* while the model has rated them and `Offering` allows them.

    A tag learns from its answers whenever its grid is asked for.
    `deleted` is as `Offering` takes it.
    """

    def __init__(
        self, collection: Collection, model: "TagSuggester", deleted: Mapping[str, set[str]]
    ) -> None:
        super().__init__(collection, model.examples)
        self._model, self._deleted = model, deleted
        self._asked, self._wanted = model.worth_asking(_ASKED_AT_ONCE), _ASKED_AT_ONCE
        self._alike = model.same_tags()
        self.learn_spellings(model.tags)
        self.is_done[[self.places[e.content] for e in self.examples if e.complete]] = True
        self._start_over()
        self.refresh()
        self.progress()  # The first counts take a while.

    @property
    def tags(self) -> list[str]:
        """Those of the model that are still meant, and those that answers have brought in since."""
        model, key = self._model, self._key
        lasting = [tag for tag in model.tags if tag not in model.answered_only]
        wanted = {key(tag): self._spelled(tag) for tag in self._decisions.wanted}
        return list(
            (self._accepted | wanted | {key(tag): self._spelled(tag) for tag in lasting}).values()
        )

    def by_tag(self, label: str, which: str, count: int, skip: int = 0) -> Json:
        """A grid of a tag, less its first `skip` cards, with the `next` ones and its standing.

        BEST has the likely pictures, or the best if there are none or the tag is only a name.
        DOUBTFUL is to follow it: it has those that would teach most while many are likely, and
        none once the tag is settled and none is likely.
        UNLIKELY has all, the best first, and HAVING those that have the tag.
        """
        said, end = self._said.get(self._key(label), {}), skip + 2 * count
        having = [picture for picture, each in said.items() if each.is_yes]
        if label in self.never or label not in self.tags:
            return {"cards": [], "next": [], "likely": 0, "having": len(having), "settled": False}
        self._model.correct(label, said)
        self._left.pop(label, None)
        pictures, confidences = ranking = self._open_ranking(label)
        likely, rejected = self._likely(label), sum(x == Said(False, True) for x in said.values())
        settled = is_settled(confidences, len(having), rejected)
        standing = {"likely": likely, "having": len(having), "settled": settled}
        if which == HAVING:
            having.sort(key=lambda picture: self.examples[picture].name)
            cards = [self.card(picture, label) for picture in having[skip:end]]
            return standing | {"cards": cards[:count], "next": cards[count:]}
        if is_doubtful := which == DOUBTFUL and likely > _SEEN_WHOLE * count:
            places = self._model.most_doubtful(ranking, list(said), end)
        else:
            takes_all = (
                which == UNLIKELY or not said or not (likely or (settled and which == DOUBTFUL))
            )
            places = list(range(min(len(pictures) if takes_all else likely, end)))
        cards = [
            self.card(int(pictures[at]), label, confidence=float(confidences[at]))
            for at in (*sorted(places[skip : skip + count]), *places[skip + count :])
        ]
        return standing | {"cards": cards[:count], "next": cards[count:], "doubtful": is_doubtful}

    def taken(self) -> Suggestions:
        """What the machine is to write of the tags whose rest is taken."""
        for label in map(self._spelled, self._decisions.taken):
            self._model.correct(label, self._said.get(self._key(label), {}))
        return tag_suggestions(self._model, self._decisions, self._deleted)

    def worth_asking(self, count: int) -> list[Json]:
        while True:
            tags, meant, allows = (
                self._model.tags,
                set(self.tags) - self.never,
                self._open.offering.allows,
            )
            pairs = dict.fromkeys(
                (self.places[self.examples[p].content], t) for p, t in self._asked
            )
            kept = [
                (p, t) for p, t in pairs if tags[t] in meant and allows(self.examples[p])(tags[t])
            ]
            if len(kept) >= count or len(self._asked) < self._wanted:
                return [
                    self.card(p, tags[t], confidence=float(self._model.confidences_of(p)[t]))
                    for p, t in kept[:count]
                ]
            self._wanted *= 2
            self._asked = self._model.worth_asking(self._wanted)

    def suggestions(self, picture: int, asked: str = "") -> list[Suggestion]:
        """Answered tags keep their places, so that the list holds still under the user's hand."""
        row, allows = (
            self._model.confidences_of(picture),
            self._open.offering.allows(self.examples[picture]),
        )
        answered = self.answers.get(picture, {}).keys() - self.known(picture).keys()
        found, meant = list[Suggestion](), set(self.tags) - self.never
        for tag in np.argsort(-row, kind="stable"):
            label, confidence = self._model.tags[tag], float(row[tag])
            if len(found) >= (MOST_SHOWN if confidence >= LIKELY else FEWEST_SHOWN):
                break
            if label in meant and (label in answered or allows(label)):
                found.append(Suggestion(label, confidence))
        if asked and asked not in dict(found) and allows(asked):
            rated = dict(zip(self._model.tags, row.tolist(), strict=True))
            found.append(Suggestion(asked, rated.get(asked)))
        return found

    def progress(self) -> Json:
        left = {label: self._likely(label) for label in self.tags if label not in self.never}
        taken = [label for label in map(self._spelled, self._decisions.taken) if label in left]
        same = [(entry.label, entry.image, entry.value) for entry in self._decisions.same]
        same += [(a, b, None) for a, b in self._alike if not self._decisions.settles(a, b)]
        return {
            "done": self.answer_count,
            "left": sum(left.values()) - sum(left[label] for label in taken),
            "counts": list(left.items()),
            "taken": taken,
            "aside": [pair for pair in self._model.aside.items() if pair[0] in self.never],
            "same": sorted(same, key=lambda each: each[:2]),
            "scale": self._model.scale,
        }

    def prefetch(self, pictures: Sequence[int]) -> None:
        """There is nothing to compute."""

    def _start_over(self) -> None:
        """A merge changes what every label counts as."""
        self._merged, self._usual = self._decisions.same, self._decisions.merger()
        self._open = OpenPairs(self.examples, self.order, self._decisions, self._deleted)
        self._left: dict[str, int] = {}  # each tag's open and likely pictures
        self._said: dict[str, dict[int, Said]] = defaultdict(dict)  # by each tag's key
        self._keys: dict[int, list[str]] = {}  # under which a picture is in `_said`
        self._accepted: dict[str, str] = {}  # the tags that some picture has, by their keys
        self.never = self._unwanted()
        told = {self.places[e.content] for e in self.examples if e.annotations or e.absent}
        self._note(told | self.answers.keys())

    def _note(self, pictures: Iterable[int]) -> None:
        doubted = set[str]()
        for picture in pictures:
            for key in self._keys.pop(picture, ()):
                doubted.update([key] * self._said[key].pop(picture).is_yes)
            entries = self._decisions.of(self.examples[picture].picture).answers.values()
            said = {label: Said(is_yes) for label, is_yes in self.known(picture).items()}
            said |= {e.label: Said(bool(e.value), e.how == IN_A_GRID) for e in entries}
            by_key = {self._key(label): (label, each) for label, each in said.items()}
            self._keys[picture] = list(by_key)
            for key, (label, each) in by_key.items():
                self._said[key][picture] = each
                if each.is_yes and key not in self._accepted:
                    self._accepted[key] = self._spelled(label)
        for key in doubted:
            if not any(each.is_yes for each in self._said[key].values()):
                self._accepted.pop(key, None)

    def _on_answers_changed(self, pictures: set[int]) -> None:
        for picture in pictures:
            self.is_done[picture] = picture in self.complete or self.examples[picture].complete
        if self._merged != self._decisions.same:
            return self._start_over()
        self._note(pictures)
        for label in self._open.update(pictures):
            self._left.pop(label, None)

    def _unwanted(self) -> set[str]:
        wanted = set(map(self._decisions.key, self._decisions.wanted))
        aside = {tag for tag in self._model.aside if self._decisions.key(tag) not in wanted}
        return super()._unwanted() | aside

    def _key(self, label: str) -> str:
        return self._decisions.key(self._usual(label))

    def _spelled(self, label: str) -> str:
        return self._spellings.setdefault(self._key(label), self._usual(label))

    def _open_ranking(self, label: str) -> Ranking:
        pictures, confidences = self._model.ranking(label) or (np.zeros(0, int), np.zeros(0))
        is_open = self._open.are_open(label, pictures)
        return Ranking(pictures[is_open], confidences[is_open])

    def _likely(self, label: str) -> int:
        if label not in self._left:
            self._left[label] = int((self._open_ranking(label).confidences >= LIKELY).sum())
        return self._left[label]

    def _neighbors(self, picture: int, label: str | None) -> list[int]:
        return self._model.neighbors(picture, label, NEIGHBORS)
