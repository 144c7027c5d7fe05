"""Stage 3: beam search for many captions that cover the detected words (Ratnaparkhi 2000)."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lyn_tf.baselines.melm.language import Detected, LanguageModel, Unused
from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.data.text import END

MOST_WORDS = 20
COVERED = 10  # T, where the required number of covered words starts


class Candidates(NamedTuple):
    """An image's M-best list, the most probable first."""

    captions: list[tuple[int, ...]]
    scores: np.ndarray  # log-probabilities
    covered: np.ndarray  # how many detected words each has


@dataclass
class Search:
    """A path goes on with its end, its unused detections, and its `likely` most likely words."""

    model: LanguageModel
    max_length: int = MOST_WORDS
    min_length: int = 1
    paths: int = 200
    size: int = 500  # M
    likely: int = 40

    def __post_init__(self) -> None:
        self._offers = lru_cache(2**16)(self._likely_nodes)

    def __call__(self, detected: Detected) -> Candidates:
        """All that cover T words, then T - 1 and so on, until the list is full."""
        captions, scores, covered = self.finished(detected)
        counts = np.minimum(covered, COVERED)
        chosen = np.lexsort((-scores, -counts))[: self.size]
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        return Candidates([captions[at] for at in chosen], scores[chosen], covered[chosen])

    def finished(self, detected: Detected) -> Candidates:
        """Every caption that ended within the beam, in no order."""
        model, ngrams = self.model, self.model.ngrams
        column = np.full(ngrams.words, len(detected.words))  # the last is for all other words
        column[detected.words] = np.arange(len(detected.words))
        words, states = np.zeros((1, 0), np.int64), np.array([ngrams.start])
        scores, waiting = np.zeros(1), np.arange(len(detected.words) + 1)[None] < column.max()
        captions: list[tuple[int, ...]] = []
        ends = []
        while len(states):
            path, which = np.nonzero(waiting)
            nodes = ngrams.longest(states[path], detected.words[which])
            unused = Unused(path, nodes, detected.scores[which])
            all_used = ~waiting.any(1)
            bases = scores - np.log(model.normalizers(states, unused))

            plain = np.array(list(map(self._offers, states.tolist(), all_used.tolist())))
            gains = model.of_plain(plain, all_used[:, None])
            gains[np.take_along_axis(waiting, column[ngrams.word[plain]], 1)] = -np.inf
            path = np.append(np.repeat(np.arange(len(states)), plain.shape[1]), path)
            nodes = np.append(plain, nodes)
            offers = bases[path] + np.append(gains, model.of_unused(unused))
            ending = ngrams.word[nodes] == END
            if words.shape[1] < self.min_length:
                offers[ending] = -np.inf
            elif words.shape[1] >= self.max_length:
                offers[~ending] = -np.inf

            kept = np.argpartition(-offers, min(self.paths, len(offers)) - 1)[: self.paths]
            kept = kept[np.isfinite(offers[kept])]
            done, kept = kept[ending[kept]], kept[~ending[kept]]
            captions += map(tuple, words[path[done]].tolist())
            ends.append((offers[done], len(detected.words) - waiting[path[done]].sum(1)))
            written = ngrams.word[nodes[kept]]
            words = np.column_stack([words[path[kept]], written])
            states, scores, waiting = ngrams.state[nodes[kept]], offers[kept], waiting[path[kept]]
            waiting[np.arange(len(kept)), column[written]] = False
        return Candidates(captions, *map(np.concatenate, zip(*ends, strict=True)))

    def _likely_nodes(self, state: int, all_used: bool) -> np.ndarray:
        nodes = self.model.ngrams.after(state)
        logits = self.model.of_plain(nodes[FIRST_WORD:], all_used)
        best = np.argpartition(-logits, min(self.likely, len(logits)) - 1)[: self.likely]
        return nodes[np.append(END, FIRST_WORD + best)]
