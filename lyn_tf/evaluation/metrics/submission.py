"""A results file set beside its references, ready to be scored."""

from collections import Counter
from dataclasses import dataclass

from lyn_tf.core.errors import LynError
from lyn_tf.data import Example, sources
from lyn_tf.data.meaning import speller
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import TASKS, Task
from lyn_tf.evaluation.metrics.captions import LIST_LENGTH
from lyn_tf.evaluation.metrics.matching import match_results
from lyn_tf.evaluation.metrics.results import read_results


@dataclass(frozen=True)
class Submission:
    """`lists` and `references` hold the same images. `notes` say what a reader should know.

    `known` are the tags of the train split, where the task is tags and there is such a split.
    """

    lists: dict[str, list[str]]
    references: dict[str, tuple[str, ...]]
    notes: list[str]
    task: Task
    known: frozenset[str] | None
    examples: list[Example]


def read_submission(
    path: str, source: str, reading: Reading, split: str | None, need_images: bool = False
) -> Submission:
    """Keeps the images of the results file at `path` that have references in `source`."""
    dataset = sources.read(source, reading, need_images=need_images)
    task = TASKS[dataset.task or reading.task]
    results = read_results(path, reading.encoding, task)
    examples = dataset.split(split) if split else dataset.examples
    where = f"the {split} split of {source}" if split else source
    if not examples:
        raise LynError(f"{where} has no annotated images: see `lyn data` for the splits it has")
    matched, unknown = match_results(results, examples)
    if not matched:
        raise LynError(
            f"{path}: none of its images (such as {results[0].image!r}) is in {where} "
            f"(which has such as {examples[0].name!r}); check --references and --split"
        )

    scored = [example for example in examples if example.name in matched]
    sizes = Counter(example.split for example in examples)
    counts = Counter(example.split for example in scored)
    shares = (f"{count:,} of {sizes[name]:,} in {name}" for name, count in sorted(counts.items()))
    notes = [f"Images scored: {', '.join(shares)}."]
    if unknown:
        first = unknown[0]
        notes.append(
            f"Images left out, having no references in {where}: "
            f"{len({result.image for result in unknown}):,}. "
            f"The first is {first.image!r} ({first.place})."
        )
    known, lists = None, {example.name: matched[example.name] for example in scored}
    if task.is_tagging and not reading.keep_case:
        spell = speller({tag for example in dataset.examples for tag in example.annotations})
        lists = {name: list(map(spell, tags)) for name, tags in lists.items()}
    if task.is_tagging:
        known = frozenset(tag for e in dataset.split("train") for tag in e.annotations) or None
        notes.append(_words_note({tag for e in scored for tag in e.annotations}, known))
    else:
        if any(len(captions) > LIST_LENGTH for captions in matched.values()):
            notes.append(f"Only the first {LIST_LENGTH} captions of an image count.")
        if len(scored) == 1:
            notes.append("CIDEr weighs words by how few images have them, so one image scores 0.")
    references = {example.name: example.annotations for example in scored}
    return Submission(lists, references, notes, task, known, scored)


def _words_note(true: set[str], known: frozenset[str] | None) -> str:
    start = "Per-tag scores are means over"
    if known is None:
        return f"{start} these images' {len(true):,} tags."
    return f"{start} the {len(true & known):,} of these images' {len(true):,} tags that train has."
