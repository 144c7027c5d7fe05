"""Scores lists of captions against references, by every metric that needs only the text."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import suggestion
from lyn_tf.data.tasks import BLEU, CAPTION_METRICS, OF_LISTS, UNSUPPORTED
from lyn_tf.data.text import tokenize
from lyn_tf.data.text.english import FUNCTION_WORDS
from lyn_tf.evaluation.metrics.bleu import bleu, bleu_statistics
from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.evaluation.metrics.meteor import meteor
from lyn_tf.evaluation.metrics.ngrams import Groups, Sentence, distinct_ngrams
from lyn_tf.evaluation.metrics.rouge import rouge_l
from lyn_tf.evaluation.metrics.spice import spice

LIST_LENGTH = 20

_OF_LISTS = set(OF_LISTS)
_OPT_IN = ("spice", "oracle_spice")
_OPT_IN_REASON = "SPICE runs only on request: name it, as in `lyn score --metrics spice`"

# A key's value for the whole set, and for each image where it has one.
_Results = dict[str, tuple[float | int | None, np.ndarray | None]]


@dataclass
class Scores:
    """`per_image` maps image to key to score. `unavailable` says why a value is None."""

    values: dict[str, float | int | None] = field(default_factory=dict)
    per_image: dict[str, dict[str, float]] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)


def score_captions(
    lists: Mapping[str, Sequence[str]],
    references: Mapping[str, Sequence[str]],
    metrics: Collection[str] | None = None,
) -> Scores:
    """Scores the images of `lists`, whose captions are raw text, the best first.

    Other images of `references` play no part. An empty list counts as one empty caption.
    Without `metrics`, all but SPICE are computed.
    """
    keys = checked_metrics(CAPTION_METRICS if metrics is None else metrics)
    check_lists(lists, references, "captions")
    scores = Scores(dict.fromkeys(keys), {name: {} for name in lists})
    reasons = dict.fromkeys(_OPT_IN, _OPT_IN_REASON) if metrics is None else {}
    wanted = set(keys) - set(reasons)

    length = LIST_LENGTH if wanted & _OF_LISTS else 1
    candidates = [list(map(tokenize, texts[:length])) or [[]] for texts in lists.values()]
    truths = [list(map(tokenize, references[name])) for name in lists]

    results: _Results = {}
    for family, compute in _FAMILIES.items():
        if asked := wanted.intersection(family):
            length = LIST_LENGTH if asked & _OF_LISTS else 1
            try:
                results |= compute([each[:length] for each in candidates], truths)
            except LynError as error:
                reasons |= dict.fromkeys(family, str(error))

    for key in keys:
        if key in reasons:
            scores.unavailable[key] = reasons[key]
            continue
        scores.values[key], each = results[key]
        if scores.values[key] is None:
            scores.unavailable[key] = "no image has two references"
        if each is not None:
            for name, value in zip(lists, each.tolist(), strict=True):
                scores.per_image[name][key] = value
    return scores


def checked_metrics(metrics: Collection[str], known: Sequence[str] = CAPTION_METRICS) -> list[str]:
    """The keys in their usual order, each with the references' own value if it has one.

    An unknown key is an error.
    """
    for key in metrics:
        if key not in known:
            raise LynError(
                f"unknown metric {key!r}{suggestion(key, known)}: choose from {', '.join(known)}"
            )
    return [key for key in known if key in metrics or key.removeprefix("reference_") in metrics]


def check_lists(
    lists: Mapping[str, Sequence[str]], references: Mapping[str, Sequence[str]], kind: str
) -> None:
    if not lists:
        raise LynError(f"there are no {kind} to score: give those of at least one image")
    for name, texts in lists.items():
        if not references.get(name):
            raise LynError(f"image {name!r} has no references: add some, or leave it out")
        if isinstance(texts, str) or isinstance(references[name], str):
            raise LynError(f"image {name!r} has a text in place of a list of {kind}: put it in []")


def _best_and_oracle(key: str, scores: Sequence[np.ndarray]) -> _Results:
    best = np.array([each[0] for each in scores])
    oracle = np.array([each.max() for each in scores])
    return {key: (float(best.mean()), best), f"oracle_{key}": (float(oracle.mean()), oracle)}


def _bleu(candidates: Groups, references: Groups) -> _Results:
    statistics = bleu_statistics([each[0] for each in candidates], references)
    whole, each = bleu(statistics.sum(axis=0)), bleu(statistics)
    return {key: (float(whole[order]), each[:, order]) for order, key in enumerate(BLEU)}


def _rouge(candidates: Groups, references: Groups) -> _Results:
    each = np.array([rouge_l(c[0], r) for c, r in zip(candidates, references, strict=True)])
    return {"rouge_l": (float(each.mean()), each)}


def _cider(candidates: Groups, references: Groups) -> _Results:
    return _best_and_oracle("cider", Cider(references).score(candidates))


def _meteor(candidates: Groups, references: Groups) -> _Results:
    whole, scores = meteor(candidates, references)
    results = _best_and_oracle("meteor", scores)
    # The set's METEOR comes from summed statistics, and is not the mean of its images'.
    return results | {"meteor": (whole, results["meteor"][1])}


def _spice(candidates: Groups, references: Groups) -> _Results:
    return _best_and_oracle("spice", spice(candidates, references))


def _distinct(candidates: Groups, references: Groups) -> _Results:
    sentences = [sentence for each in candidates for sentence in each]
    return {"distinct_4grams": (distinct_ngrams(sentences, 4), None)}


def _unsupported(candidates: Groups, references: Groups) -> _Results:
    """A reference is judged against the others of its image, so it has one fewer to support it."""

    def share(caption: Sentence, others: Sequence[Sentence]) -> float:
        known, content = set().union(*others), [w for w in caption if w not in FUNCTION_WORDS]
        return sum(word not in known for word in content) / len(content) if content else 1.0

    ours = np.array([share(c[0], r) for c, r in zip(candidates, references, strict=True)])
    theirs = [
        np.mean([share(each, [*own[:at], *own[at + 1 :]]) for at, each in enumerate(own)])
        for own in references
        if len(own) > 1
    ]
    values = (float(ours.mean()), ours), (float(np.mean(theirs)) if theirs else None, None)
    return dict(zip(UNSUPPORTED, values, strict=True))


_FAMILIES: dict[tuple[str, ...], Callable[[Groups, Groups], _Results]] = {
    BLEU: _bleu,
    ("rouge_l",): _rouge,
    ("cider", "oracle_cider"): _cider,
    ("meteor", "oracle_meteor"): _meteor,
    ("spice", "oracle_spice"): _spice,
    ("distinct_4grams",): _distinct,
    UNSUPPORTED: _unsupported,
}


def best_cider(lists: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> float:
    """Of the first caption of each list, for choosing an epoch or a setting."""
    named = ({str(n): texts for n, texts in enumerate(part)} for part in (lists, references))
    return score_captions(next(named), next(named), ["cider"]).values["cider"] or 0.0
