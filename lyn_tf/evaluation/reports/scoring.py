"""Each system's scores, as per-image statistics that can be resampled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.data.tasks import BLEU, CAPTION_METRICS, CAPTIONS, PRECISIONS, TAG_METRICS
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics import Scores, score_lists
from lyn_tf.evaluation.metrics.bleu import bleu, bleu_statistics
from lyn_tf.evaluation.metrics.captions import checked_metrics
from lyn_tf.evaluation.metrics.significance import Sample
from lyn_tf.evaluation.reports.lineup import Lineup
from lyn_tf.evaluation.reports.outputs import Output
from lyn_tf.evaluation.reports.systems import System

LOWER_IS_BETTER = ("nll", "kl", "unsupported_words")

_NEED_JAVA = ("meteor", "oracle_meteor", "spice", "oracle_spice")
_OF_TAGS = (*PRECISIONS, "nll", "kl")
_OF_CAPTIONS = tuple(
    key for key in CAPTIONS.metrics if key != "distinct_4grams" and not key.startswith("reference_")
)


@dataclass(frozen=True)
class Scored:
    """One system's sample of one metric. Two compare only if they have the same `basis`."""

    sample: Sample
    basis: tuple[frozenset[str], bytes]  # the vocabulary, and the images that have no score


def comparable_metrics(lineup: Lineup) -> tuple[str, ...]:
    return _OF_TAGS if lineup.gives_tags else _OF_CAPTIONS


def score_lineup(
    lineup: Lineup, asked: Collection[str] | None, deciding: str
) -> tuple[dict[str, dict[str, Scored]], list[str]]:
    """Gives metric to system to score, and remarks. Java starts only for a metric that is named."""
    known = comparable_metrics(lineup)
    named = checked_metrics([*(asked or ()), deciding], known)
    keys = named if asked else [key for key in known if key in named or key not in BLEU[:3]]
    computable = [k for k in keys if k in named or k not in _NEED_JAVA]

    table: dict[str, dict[str, Scored]] = {key: {} for key in keys}
    for system in lineup.systems:
        for key, scored in _score_system(system, lineup, keys, computable).items():
            table[key][system.name] = scored
    for key in named:
        if not table[key]:
            raise LynError(f"no system has {key} for each image: run `lyn evaluate` on the runs")
    table = {key: systems for key, systems in table.items() if systems}
    remarks = _remarks(lineup, table)
    if "meteor" in keys and len(table.get("meteor", ())) < len(lineup.systems):
        remarks.append("meteor is slow to compute anew: where it is missing, name it in --metrics.")
    return table, remarks


def _score_system(
    system: System, lineup: Lineup, keys: Sequence[str], computable: Sequence[str]
) -> dict[str, Scored]:
    images = list(lineup.references)
    seeds = [_saved_or_computed_scores(output, computable) for output in system.outputs]
    found = {}
    if orders := [key for key in keys if key in BLEU]:
        truths = [list(map(tokenize, texts)) for texts in lineup.references.values()]
        rows = np.stack(
            [bleu_statistics([tokenize(o.best(i)) for i in images], truths) for o in system.outputs]
        )
        found = {
            key: Scored(_bleu_sample(rows, BLEU.index(key), system.seeds), (frozenset(), b""))
            for key in orders
        }

    def column(key: str) -> np.ndarray:
        return np.array([[s.per_image.get(i, {}).get(key) for i in images] for s in seeds], float)

    for key in keys:
        values = column(key)
        if key in found or (~np.isnan(values)).sum(axis=1).min() < 2:
            continue
        if key == "meteor":  # whose statistics only its Java program can add up
            whole = np.array([[seed.values[key]] for seed in seeds], float)
            values += whole - values.mean(axis=1, keepdims=True)
        weights = np.nan_to_num(column("tokens"), nan=1.0) if key == "nll" else 1.0
        words = system.outputs[0].vocabulary if key == "nll" else frozenset()
        missing = np.flatnonzero(np.isnan(values[0])).tobytes()
        found[key] = Scored(Sample.of_means(values, weights, system.seeds), (words, missing))
    return found


def _bleu_sample(rows: np.ndarray, order: int, seeds: tuple[int, ...]) -> Sample:
    return Sample(rows, lambda sums: bleu(sums)[..., order], seeds)


def _saved_or_computed_scores(output: Output, keys: Sequence[str]) -> Scores:
    """The saved scores, and those of `keys` that are not saved and need only the text."""
    saved = {key for scores in output.per_image.values() for key in scores}
    of_text = TAG_METRICS if output.gives_tags else CAPTION_METRICS
    lacking = [key for key in keys if key in of_text and key not in (*saved, *BLEU)]
    fresh = (
        score_lists(output.task, output.lists, output.references, lacking) if lacking else Scores()
    )
    for key in (key for key in lacking if key in fresh.unavailable):
        raise LynError(fresh.unavailable[key])
    per_image = {
        name: {**output.per_image.get(name, {}), **fresh.per_image.get(name, {})}
        for name in output.lists
    }
    return Scores({**output.scores, **fresh.values}, per_image)


def _remarks(lineup: Lineup, table: Mapping[str, Mapping[str, Scored]]) -> list[str]:
    remarks = []
    if alone := [system.name for system in lineup.systems if len(system.outputs) == 1]:
        which = "each system" if len(alone) == len(lineup.systems) else ", ".join(alone)
        remarks.append(
            f"There is one seed of {which}, so the intervals and tests cover the choice of test "
            "images but not the noise of training. Add runs with other --seed values to cover it."
        )
    if any(len(system.outputs) == 2 for system in lineup.systems):
        remarks.append("Two seeds measure the noise of training poorly. Three or more do better.")
    if "meteor" in table:
        remarks.append("The spread of meteor is that of its per-image scores, an approximation.")
    for key, systems in table.items():
        if len({scored.basis for scored in systems.values()}) > 1:
            basis = "vocabulary" if key == "nll" else "set of images"
            remarks.append(f"{key} compares only within one {basis}, so some pairs have no test.")
    for key in table:
        saved = (output.scores.get(f"reference_{key}") for output in lineup.outputs)
        if (value := next((each for each in saved if each is not None), None)) is not None:
            remarks.append(f"The references' own {key} is {value:.3f}.")
    lengths = {max(map(len, output.lists.values())) for output in lineup.outputs}
    if len(lengths) > 1 and any(key.startswith("oracle_") for key in table):
        remarks.append("Oracle scores favor longer lists, and these lists differ in length.")
    return remarks
