"""Finds the k most probable of many candidate captions exactly, without scoring most of them.

Log-probability only falls as a caption grows. So they are walked as a prefix tree, the most
promising prefixes first, until every prefix left is below the k-th best finished caption.

To tell whether a few given captions are among the k best takes still less. One is not, once any k
others are known to be better. And it is, once too few captions are left that could be.

The walk needs only upper bounds, and so normalizes over the common words alone. All words are
summed just along the captions that it finishes.
"""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np

from lyn_tf.data.text import END, START
from lyn_tf.evaluation.metrics.ngrams import spans

State = tuple[np.ndarray, ...]


class Prefixes(NamedTuple):
    """The model's work for one round."""

    words: np.ndarray  # each row's last
    parents: np.ndarray  # each row's row of `state`
    state: State
    pair_rows: np.ndarray  # the pairs of row and next word whose logits are wanted
    pair_words: np.ndarray
    earlier: np.ndarray  # some rows of earlier `outputs`


class Expanded(NamedTuple):
    logits: np.ndarray  # of each pair
    normalizers: np.ndarray  # for each earlier output, the log of the sum of exp(logit)
    floors: np.ndarray  # for each row, at most that log
    outputs: np.ndarray  # for each row, what its logits are made from
    state: State  # with one row for each


Top = tuple[np.ndarray, np.ndarray]  # places of captions, and their scores
Walk = Generator[Prefixes, Expanded, Top]
# (the prefixes of several walks; the walk of each row; that of each earlier output)
Expand = Callable[[Prefixes, np.ndarray, np.ndarray], Expanded]

# Prefixes expanded at once: more wastes work, fewer makes the products small. Until the given
# captions are scored, it is not known how much of the work is needed.
ROUND, EARLY_ROUND = 384, 128
TOKEN_COST = 2.5  # a guess in nats, which only orders the walk


class PrefixTree:
    """Captions as token ids, without their end token. Node 0 is the empty prefix."""

    def __init__(self, captions: Sequence[Sequence[int]]) -> None:
        nodes: dict[tuple[int, int], int] = {}
        leaves = []
        for caption in captions:
            node = 0
            for word in (*caption, END):
                node = nodes.setdefault((node, word), len(nodes) + 1)
            leaves.append(node)
        self._leaves = np.array(leaves)
        self._parents, self._words = np.array([(-1, START), *nodes], np.int32).T
        self._children = np.argsort(self._parents, kind="stable")[1:]
        self._child_counts = np.bincount(self._parents[1:], minlength=len(self._words))
        self._child_starts = np.cumsum(self._child_counts) - self._child_counts
        self._copies = np.bincount(self._leaves, minlength=len(self._words))
        # For each node, the captions that begin with it, and the fewest tokens that one has left.
        _, on_path, left = self._paths(self._leaves)
        self._below = np.bincount(on_path, minlength=len(self._words))
        self._below[0], self._left = len(leaves), np.full(len(self._words), left.max(initial=0))
        np.minimum.at(self._left, on_path, left)

    def __len__(self) -> int:
        return len(self._leaves)

    def walk(self, start: State, k: int, given: Sequence[int] | None = None) -> Walk:
        """Finds the k best captions for one image, when run by `run_walks`. Ties go to the first.

        `start` is the state before the first word, with one row. If some places are `given`, the
        answer is right only in which of those it has.
        """
        count = len(self._words)
        bounds, logits = np.zeros((2, count), np.float32)
        normalizers, scores = np.full(count, np.nan, np.float32), np.full(count, -np.inf)
        row_of = np.zeros(count + 1, np.int64)  # an expanded node's; the last is for `start`
        # The expanded nodes' outputs and state. Fresh memory is slow, so they start small.
        stores = [np.repeat(part, 8 * ROUND, 0) for part in (start[0], *start)]

        def grow(
            nodes: np.ndarray, leaves: np.ndarray, used: int
        ) -> Generator[Prefixes, Expanded, np.ndarray]:
            """Scores `leaves`, and gives the children of `nodes`."""
            owners, on_path, _ = self._paths(leaves)
            before = self._parents[on_path]
            lacking = np.unique(before[np.isnan(normalizers[before])])
            rows, places = spans(self._child_starts[nodes], self._child_counts[nodes])
            children = self._children[places]
            needed, parents = np.unique(row_of[self._parents[nodes]], return_inverse=True)
            new = yield Prefixes(
                self._words[nodes],
                parents,
                tuple(store.take(needed, 0) for store in stores[1:]),
                rows,
                self._words[children],
                stores[0].take(row_of[lacking], 0),
            )
            normalizers[lacking] = new.normalizers
            scores[leaves] = np.bincount(owners, logits[on_path] - normalizers[before])
            if used + len(nodes) > len(stores[0]):
                stores[:] = [np.concatenate([store, store]) for store in stores]
            for store, part in zip(stores, (new.outputs, *new.state), strict=True):
                store[used : used + len(nodes)] = part
            row_of[nodes], logits[children] = used + np.arange(len(nodes)), new.logits
            bounds[children] = bounds[nodes][rows] + np.minimum(new.logits - new.floors[rows], 0)
            return children

        own = self._leaves[[] if given is None else list(given)]
        is_own = np.zeros(count, bool)
        is_own[0] = is_own[self._paths(own)[1]] = True
        used, frontier = 1, np.array([0])
        best = np.full(k, -np.inf)  # finished captions, worst first
        while len(frontier := frontier[bounds[frontier] >= best[0]]):
            ranks, size = bounds[frontier] - TOKEN_COST * self._left[frontier], ROUND
            if (unscored := is_own[frontier]).any():
                ranks[unscored], size = np.inf, EARLY_ROUND
            elif given is not None:
                floor = scores[own].min(initial=np.inf, where=scores[own] >= best[0])
                frontier, ranks = (part[bounds[frontier] >= floor] for part in (frontier, ranks))
                if (best >= floor).sum() + self._below[frontier].sum() <= k:
                    break
            if len(frontier) > size:
                frontier = frontier[np.argpartition(-ranks, size)]
            nodes, frontier = frontier[:size], frontier[size:]
            copies = self._copies[nodes]
            # The model needs a row, so a round of leaves alone repeats the empty prefix.
            inner = np.array([0]) if copies.all() else nodes[copies == 0]
            children = yield from grow(inner, nodes[copies > 0], used)
            frontier = frontier if copies.all() else np.concatenate([frontier, children])
            best = np.sort(np.concatenate([best, np.repeat(scores[nodes], copies)]))[-k:]
            used += len(inner)
        chosen = np.argsort(-scores[self._leaves], kind="stable")[:k]
        return chosen, scores[self._leaves[chosen]]

    def _paths(self, leaves: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each node from a leaf up to its first word: its leaf's place, it, its distance."""
        steps = [(np.arange(len(leaves)), leaves, np.zeros_like(leaves))]
        while len(steps[-1][1]):
            owners, nodes, distances = steps[-1]
            nodes = self._parents[nodes]
            steps.append((owners[nodes > 0], nodes[nodes > 0], distances[nodes > 0] + 1))
        return tuple(map(np.concatenate, zip(*steps, strict=True)))


def run_walks(walks: Sequence[Walk], expand: Expand) -> list[Top]:
    """Runs the walks in step, since one's round is too little work for a call of the model."""
    asked, results = {number: next(walk) for number, walk in enumerate(walks)}, {}
    while asked:
        numbers, parts = np.array(list(asked), np.int32), list(asked.values())
        sizes = [[len(x) for x in (p.pair_rows, p.earlier, p.words, p.state[0])] for p in parts]
        pairs, earlier, rows, _ = counts = np.transpose(sizes)
        starts = np.cumsum(counts, 1) - counts
        words, parents, state, pair_rows, pair_words, outputs = zip(*parts, strict=True)
        joined = Prefixes(
            np.concatenate(words),
            (np.concatenate(parents) + np.repeat(starts[3], rows)).astype(np.int32),
            tuple(map(np.concatenate, zip(*state, strict=True))),
            (np.concatenate(pair_rows) + np.repeat(starts[2], pairs)).astype(np.int32),
            np.concatenate(pair_words),
            np.concatenate(outputs),
        )
        new = expand(joined, np.repeat(numbers, rows), np.repeat(numbers, earlier))
        for number, first, last in zip(list(asked), starts.T, (starts + counts).T, strict=True):
            pair, early, row, _ = map(slice, first, last)
            own = new.floors[row], new.outputs[row], tuple(part[row] for part in new.state)
            try:
                asked[number] = walks[number].send(
                    Expanded(new.logits[pair], new.normalizers[early], *own)
                )
            except StopIteration as end:
                results[number] = end.value
                del asked[number]
    return [results[number] for number in range(len(walks))]
