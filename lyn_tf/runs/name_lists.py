"""Files that have a name on each line, and the pictures that have all their tags."""

import dataclasses
from collections import Counter
from pathlib import PurePosixPath

from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import read_text
from lyn_tf.data import Dataset, Example
from lyn_tf.runs.config import Config


def with_complete(dataset: Dataset, config: Config) -> Dataset:
    """Marks the pictures of --fully-tagged."""
    names = _listed(dataset, str(config.fully_tagged))

    def marked(examples: tuple[Example, ...]) -> tuple[Example, ...]:
        return tuple(
            dataclasses.replace(e, complete=True) if e.name in names else e for e in examples
        )

    return dataclasses.replace(
        dataset, examples=marked(dataset.examples), unlabelled=marked(dataset.unlabelled)
    )


def _listed(dataset: Dataset, path: str) -> set[str]:
    """A picture may be named as the data names it, or by a file name that no other has."""

    def keys(name: str) -> tuple[str, ...]:
        file = PurePosixPath(name.replace("\\", "/").casefold())
        return name, str(file), file.name, file.stem

    names = [example.name for example in (*dataset.examples, *dataset.unlabelled)]
    counts = Counter(key for name in names for key in set(keys(name)))
    known = {key: name for name in names for key in keys(name) if counts[key] == 1}
    found = set()
    for number, line in listed_names(path, "picture"):
        if not (name := next((known[key] for key in keys(line) if key in known), None)):
            cause = "several pictures" if counts[keys(line)[2]] else "no picture"
            raise LynError(
                f"{path}, line {number}: {line[:80]!r} names {cause} of the data; "
                f"write one name a line, such as {names[0]}"
            )
        found.add(name)
    return found


def listed_names(path: str, thing: str) -> list[tuple[int, str]]:
    """Numbered, without blank lines, or the quotes and separators that a spreadsheet adds."""
    cells = (line.strip().rstrip(",;").strip() for line in read_text(path).splitlines())
    bare = (c[1:-1].replace('""', '"').strip() if c[:1] == '"' == c[-1:] else c for c in cells)
    if not (lines := [(number, text) for number, text in enumerate(bare, 1) if text]):
        raise LynError(f"{path} is empty: write the name of one {thing} on each line")
    return lines
