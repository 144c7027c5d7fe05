"""How often a model finds the whole order of a phrase that it has not learned from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import factorial, prod

import numpy as np

from lyn_tf.baselines.grammar.conllu import Sentence
from lyn_tf.baselines.grammar.ordering.orderer import Orderer
from lyn_tf.baselines.grammar.ordering.phrases import Phrase, phrases_of
from lyn_tf.baselines.grammar.ordering.words import lexicon_of
from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.evaluation.metrics.significance import Sample, interval

Split = tuple[list[Sentence], list[Sentence]]  # to learn from, and to test on


def cross_validation(sentences: list[Sentence], folds: int) -> Iterator[Split]:
    """Holds out each fold in turn, in the text's order.

    A fold is a stretch of the text, so that a document's phrases are seldom on both sides. The
    folds have equal shares of the sentences that hold a phrase.
    """
    places = [place for place, sentence in enumerate(sentences) if phrases_of([sentence])]
    if len(places) < folds:
        raise LynError(
            f"{folds} folds need {folds} sentences in which a noun has two modifiers, "
            f"and the text has {len(places)}: give more text, or fewer --folds"
        )
    cuts = [0, *(places[len(places) * fold // folds] for fold in range(1, folds)), len(sentences)]
    return ((sentences[:a] + sentences[b:], sentences[a:b]) for a, b in pairwise(cuts))


def held_out_credits(
    kinds: Sequence[type[Orderer]], splits: Iterable[Split], count: int
) -> dict[str, np.ndarray]:
    """For each kind of model, the credit of each phrase that the `count` splits test on."""
    credits: dict[str, list[np.ndarray]] = {kind.name: [] for kind in kinds}
    with progress("Evaluating", count * len(kinds)) as advance:
        for training, test in splits:
            phrases, lexicon = phrases_of(training), lexicon_of(training)
            held_out = phrases_of(test)
            for kind in kinds:
                credits[kind.name].append(kind.fit(phrases, lexicon).credits(held_out))
                advance(1)
    return {name: np.concatenate(parts) for name, parts in credits.items()}


def chance(phrases: Sequence[Phrase]) -> np.ndarray:
    """Each phrase's credit from a model for which all orders tie."""
    repeats = (Counter(phrase.modifiers) for phrase in phrases)
    return np.array([prod(map(factorial, c.values())) / factorial(c.total()) for c in repeats])


def accuracy(phrases: Sequence[Phrase], credits: np.ndarray) -> dict[str, float]:
    """By token, with its 95% interval, and by type, where each distinct phrase counts once."""
    by_token, counts = interval(Sample.of_means(credits[None])), Counter(phrases)
    by_type = np.average(credits, weights=[1 / counts[phrase] for phrase in phrases])
    bounds = {"low": by_token.low, "high": by_token.high}
    return {"accuracy": by_token.value, **bounds, "by_type": float(by_type)}
