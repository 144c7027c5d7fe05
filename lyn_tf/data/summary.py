"""Says what a data set holds: as plain data, and as text for a terminal."""

import json
import re
from collections import Counter
from typing import Any

from lyn_tf.core.console import printable
from lyn_tf.data.records import SPLITS, Dataset, Example
from lyn_tf.data.tasks import CAPTIONS, TAGS, TASKS

_SHOWN = 3
_SHOWN_TAGS = 5
_SHOWN_LENGTH = 200


def record(example: Example) -> dict[str, Any]:
    shown = {"image": example.name, "split": example.split, "annotations": [*example.annotations]}
    return shown | ({"absent": list(example.absent)} if example.absent else {})


def summarize(dataset: Dataset, task: str = CAPTIONS.name) -> dict[str, Any]:
    counts = [len(example.annotations) for example in dataset.examples]
    splits = {name: dataset.split(name) for name in SPLITS}
    tags = {}
    if TASKS[dataset.task or task].is_tagging:
        uses = Counter(tag for example in dataset.examples for tag in example.annotations)
        tags = {"distinct_tags": len(uses), "commonest_tags": dict(uses.most_common(_SHOWN_TAGS))}
    return {
        "source": dataset.source,
        "format": dataset.format,
        "images": len(counts),
        "annotations": sum(counts),
        "splits": {
            name: {"images": len(part), "annotations": sum(len(e.annotations) for e in part)}
            for name, part in splits.items()
        },
        "annotations_per_image": {
            "min": min(counts),
            "mean": sum(counts) / len(counts),
            "max": max(counts),
        },
        **tags,
        "unlabelled": len(dataset.unlabelled),
        "examples": [record(example) for example in dataset.examples[:_SHOWN]],
        "skipped": [{"place": item.place, "reason": item.reason} for item in dataset.skipped],
        "notes": list(dataset.notes),
    }


def describe(dataset: Dataset, task: str = CAPTIONS.name) -> str:
    summary = summarize(dataset, task)
    are_tags = "distinct_tags" in summary
    kind = TAGS.kind if are_tags else "annotations"
    lines = [f"{dataset.source}: {dataset.format}", "", f"{'':<6}{'images':>10}{kind:>14}"]
    for name, part in (*summary["splits"].items(), ("all", summary)):
        lines.append(f"{name:<6}{part['images']:>10,}{part['annotations']:>14,}")
    least, mean, most = summary["annotations_per_image"].values()
    spread = f"{least}" if least == most else f"{least} to {most}, {mean:.1f} on average"
    lines += ["", f"{kind.capitalize()} per image: {spread}"]
    if are_tags:
        commonest = (f"{t[:_SHOWN_LENGTH]} ({n:,})" for t, n in summary["commonest_tags"].items())
        lines.append(f"Distinct tags: {summary['distinct_tags']:,}")
        lines.append(f"Commonest: {', '.join(commonest)}")
    if dataset.unlabelled:
        lines.append(f"Images with no annotation, kept apart: {len(dataset.unlabelled):,}")

    lines += ["", "Examples"]
    for example in dataset.examples[:_SHOWN]:
        lines.append(f"  {example.name} ({example.split})")
        texts = [_tag_line(example.annotations)] if are_tags else example.annotations[:2]
        lines += [f"    {text[:_SHOWN_LENGTH]}" for text in texts]
    if dataset.skipped:
        lines += ["", f"Skipped: {len(dataset.skipped):,} (--json lists them all)"]
        for reason, count in Counter(item.reason for item in dataset.skipped).most_common():
            places = [item.place for item in dataset.skipped if item.reason == reason]
            lines += [f"  {reason}: {count:,}", *(f"    {place}" for place in places[:_SHOWN])]
    if dataset.notes:
        lines += ["", *dataset.notes]
    return "\n".join(map(printable, lines))


def _tag_line(tags: tuple[str, ...]) -> str:
    """In quotes, which show where each tag ends."""
    more = f" and {len(tags) - _SHOWN_TAGS:,} more" if len(tags) > _SHOWN_TAGS else ""
    return ", ".join(map(as_json, tags[:_SHOWN_TAGS])) + more


def as_json(value: Any, indent: int | None = None) -> str:
    """JSON in which any language is legible, with control characters and line breaks escaped."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return re.sub(r"[\x7f-\x9f\u2028\u2029]", lambda match: json.dumps(match[0])[1:-1], text)
