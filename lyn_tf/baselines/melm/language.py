"""Stage 2: the maximum-entropy language model, given the detected words that are not yet used.

Its features are the talk's. Each n-gram of training has a weight that always counts (n-gram -) and
one that is added when its last word is an unused detection (n-gram +). The empty n-gram's added
weight is the attribute feature. `end` counts once every detection is used, and `score` weighs an
unused detection's log-probability.

The normalizer is exact, yet never summed over the vocabulary: a history's is that of its shorter
history, corrected for the few words that have followed it (Wu and Khudanpur 2000).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, sparse

from lyn_tf.data.text import END, PAD, START
from lyn_tf.evaluation.metrics.ngrams import pair, spans

ORDER = 4
PRIOR = 0.5  # the L2 penalty, against the log-likelihood of all tokens
ITERATIONS = 60


class Detected(NamedTuple):
    """The ids of the words that were detected in an image."""

    words: np.ndarray
    scores: np.ndarray  # log-probabilities


class Ngrams:
    """A tree of n-grams, with the shorter ones first. Node 0 is the empty one, and 1 + w word w.

    A history's state is its longest ending of under `ORDER` words that is in the tree.
    """

    def __init__(self, keys: np.ndarray) -> None:
        """`keys` are sorted pairs of a node's context and its last word, from node 1 on."""
        self.keys, self.words = keys, int(np.count_nonzero(keys >> 32 == 0))
        self.context, self.word = np.append(0, keys >> 32), np.append(PAD, keys & 0xFFFFFFFF)
        self.suffix = np.zeros_like(self.word)  # the n-gram without its first word
        self.state = np.arange(len(self))  # after the n-gram
        self.start = 1 + START
        stop = 1 + self.words
        for order in range(2, ORDER + 1):
            nodes = slice(stop, stop := int(np.searchsorted(self.context, stop)))
            self.suffix[nodes] = self.longest(self.suffix[self.context[nodes]], self.word[nodes])
            if order == ORDER:
                self.state[nodes] = self.suffix[nodes]
        rows, columns = [np.arange(len(self))], [np.arange(len(self))]
        for _ in range(ORDER):
            rows.append(rows[-1][columns[-1] > 0])
            columns.append(self.suffix[columns[-1][columns[-1] > 0]])
        places = np.concatenate(rows), np.concatenate(columns)
        self.endings = sparse.csr_array((np.ones(len(places[0])), places))  # node by its suffixes

    @classmethod
    def of(cls, captions: Sequence[Sequence[int]], words: int) -> Self:
        tokens = np.concatenate([[START, *caption, END] for caption in captions])
        keys, last, nodes = np.arange(words), np.arange(len(tokens)), 1 + tokens
        for _ in range(1, ORDER):
            going = tokens[last] != END
            last = last[going] + 1
            new, nodes = np.unique(pair(nodes[going], tokens[last]), return_inverse=True)
            keys, nodes = np.append(keys, new), 1 + len(keys) + nodes
        return cls(keys)

    def __len__(self) -> int:
        return len(self.word)

    def longest(self, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The longest n-gram that ends in each word after its state."""
        nodes, lacking = 1 + words.astype(np.int64), np.arange(len(words))
        while len(lacking := lacking[states > 0]):
            states = states[states > 0]
            keys = pair(states, words[lacking])
            places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            found = self.keys[places] == keys
            nodes[lacking[found]] = 1 + places[found]
            states = np.where(found, 0, self.suffix[states])
        return nodes

    def after(self, state: int) -> np.ndarray:
        """`longest` for every word."""
        if not state:
            return 1 + np.arange(self.words)
        nodes = self.after(self.suffix[state])
        first, stop = np.searchsorted(self.context, [state, state + 1])
        nodes[self.word[first:stop]] = np.arange(first, stop)
        return nodes


class Unused(NamedTuple):
    """One row for each unused detection of each history."""

    history: np.ndarray
    node: np.ndarray  # the longest n-gram that it would end
    score: np.ndarray


class Tokens(NamedTuple):
    """One row for each token of some captions, their ends among them."""

    caption: np.ndarray
    state: np.ndarray  # before it
    node: np.ndarray  # the longest n-gram that it ends
    detected: np.ndarray  # the row of `unused` that it is, or -1
    unused: Unused


def tokens_of(
    ngrams: Ngrams, captions: Sequence[Sequence[int]], detections: Sequence[Detected]
) -> Tokens:
    """Each caption comes with its image's detections."""
    lengths = np.array([len(caption) + 1 for caption in captions])
    words = np.concatenate([[*caption, END] for caption in captions])
    caption, position = spans(np.zeros_like(lengths), lengths)
    state, node = np.full(len(words), ngrams.start), np.zeros(len(words), np.int64)
    for step in range(lengths.max()):
        (here,) = np.nonzero(position == step)
        if step:
            state[here] = ngrams.state[node[here - 1]]
        node[here] = ngrams.longest(state[here], words[here])

    # A detection is unused up to and at its first place in the caption.
    lives = [
        own.index(word) + 1 if word in own else len(own) + 1
        for own, found in zip(map(list, captions), detections, strict=True)
        for word in found.words.tolist()
    ]
    firsts = np.repeat(np.cumsum(lengths) - lengths, [len(found.words) for found in detections])
    which, history = spans(firsts, np.array(lives, np.int64))
    offered, scores = (np.concatenate(part)[which] for part in zip(*detections, strict=True))
    detected, (taken,) = np.full(len(words), -1), np.nonzero(offered == words[history])
    detected[history[taken]] = taken
    unused = Unused(history, ngrams.longest(state[history], offered), scores)
    return Tokens(caption, state, node, detected, unused)


class LanguageModel:
    """`weights` are those of n-gram - and n-gram + for each node, `end` for each word, `score`."""

    def __init__(self, ngrams: Ngrams, weights: np.ndarray) -> None:
        self.ngrams, self.weights, nodes = ngrams, weights, len(ngrams)
        always, added, self.end, (self.score,) = np.split(weights, [nodes, 2 * nodes, -1])
        self.minus = ngrams.endings @ always
        self.minus[[0, 1 + PAD, 1 + START]] = -np.inf  # these are never written
        self.plus = self.minus + ngrams.endings @ added
        self._exp_minus = np.exp(self.minus)
        self._mass = self._exp_minus - self._exp_minus[ngrams.suffix]
        self._ending = np.exp(self.end)[ngrams.word]
        sums = [np.bincount(ngrams.context, self._mass * by, nodes) for by in (1, self._ending)]
        self._totals = np.stack([ngrams.endings @ part for part in sums])  # [all used?, state]

    @classmethod
    def fit(cls, ngrams: Ngrams, tokens: Tokens, *, score: bool = True) -> Self:
        """The objective is convex. Weights are scaled by their counts, which makes it round."""
        counts = cls.observed(ngrams, tokens)
        scale = 1 / np.sqrt(np.abs(counts) + PRIOR)
        scale[-1] *= score

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scale * scaled
            log_normalizer, expected = cls(ngrams, weights).expected(tokens)
            loss = log_normalizer - weights @ (counts - PRIOR / 2 * weights)
            return loss, scale * (expected - counts + PRIOR * weights)

        start = np.zeros(len(counts))
        seen = counts[1 : 1 + ngrams.words] + 0.5
        start[1 : 1 + ngrams.words] = np.log(seen / np.median(seen)) / scale[1 : 1 + ngrams.words]
        options = {"maxiter": ITERATIONS, "maxcor": 6}
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        return cls(ngrams, scale * found.x)

    def of_plain(self, nodes: np.ndarray, all_used: np.ndarray | bool) -> np.ndarray:
        """The logits of words that are no unused detection."""
        return self.minus[nodes] + all_used * self.end[self.ngrams.word[nodes]]

    def of_unused(self, unused: Unused) -> np.ndarray:
        return self.plus[unused.node] + self.score * unused.score

    def normalizers(self, states: np.ndarray, unused: Unused) -> np.ndarray:
        """For each history, the sum of exp(logit) over the vocabulary."""
        gains = np.exp(self.of_unused(unused)) - self._exp_minus[unused.node]
        totals = self._totals[_all_used(states, unused).astype(int), states]
        return totals + np.bincount(unused.history, gains, len(states))

    def log_probabilities(self, tokens: Tokens) -> np.ndarray:
        logits = self.of_plain(tokens.node, _all_used(tokens.state, tokens.unused))
        taken = tokens.detected >= 0
        logits[taken] = self.of_unused(tokens.unused)[tokens.detected[taken]]
        return logits - np.log(self.normalizers(tokens.state, tokens.unused))

    @staticmethod
    def observed(ngrams: Ngrams, tokens: Tokens) -> np.ndarray:
        """Each feature's sum over the tokens."""
        taken, all_used = tokens.detected >= 0, _all_used(tokens.state, tokens.unused)
        return np.concatenate(
            [
                np.bincount(tokens.node, minlength=len(ngrams)) @ ngrams.endings,
                np.bincount(tokens.node[taken], minlength=len(ngrams)) @ ngrams.endings,
                np.bincount(ngrams.word[tokens.node[all_used]], minlength=ngrams.words),
                [tokens.unused.score[tokens.detected[taken]].sum()],
            ]
        )

    def expected(self, tokens: Tokens) -> tuple[float, np.ndarray]:
        """The sum of the log-normalizers, and its gradient: what `observed` would be on average."""
        ngrams, unused, nodes = self.ngrams, tokens.unused, len(self.ngrams)
        normalizers = self.normalizers(tokens.state, unused)
        shares, all_used = 1 / normalizers, _all_used(tokens.state, unused)
        before_end, at_end = (
            (np.bincount(tokens.state, shares * kind, nodes) @ ngrams.endings)[ngrams.context]
            for kind in (~all_used, all_used)
        )
        of_mass = before_end + at_end * self._ending
        of_mass -= np.bincount(ngrams.suffix, of_mass, nodes)
        offered = shares[unused.history]
        chances = offered * np.exp(self.of_unused(unused))
        plus = np.bincount(unused.node, chances, nodes)
        minus = (of_mass - np.bincount(unused.node, offered, nodes)) * self._exp_minus
        return float(np.log(normalizers).sum()), np.concatenate(
            [
                (minus + plus) @ ngrams.endings,
                plus @ ngrams.endings,
                np.bincount(ngrams.word, at_end * self._mass * self._ending, ngrams.words),
                [chances @ unused.score],
            ]
        )


def _all_used(states: np.ndarray, unused: Unused) -> np.ndarray:
    return np.bincount(unused.history, minlength=len(states)) == 0
