"""Finds which image of a data set each record of a results file means."""

import functools
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lyn_tf.core.errors import LynError
from lyn_tf.data.records import Example
from lyn_tf.evaluation.metrics.results import Result


def match_results(
    results: Sequence[Result], examples: Sequence[Example]
) -> tuple[dict[str, list[str]], list[Result]]:
    """Captions by the data set's own image names, and the records that name none of its images.

    Records of one caption each for the same image form its list, in the file's order.
    """
    images = ImageNames(examples)
    lists: dict[str, list[str]] = {}
    firsts: dict[str, Result] = {}
    unknown = []
    for result in results:
        name = images.find(result)
        if name is None:
            unknown.append(result)
            continue
        first = firsts.setdefault(name, result)
        if first is result or len(first.captions) == len(result.captions) == 1:
            lists.setdefault(name, []).extend(result.captions)
        elif first.captions != result.captions:
            raise LynError(
                f"{result.place}: image {name!r} already has a list ({first.place}); remove one"
            )
    return lists, unknown


class ImageNames:
    """Looks an id up as a name, then as an alias, then by ever shorter ends of its path."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._names = {example.name for example in examples}

    def find(self, result: Result) -> str | None:
        if result.image in self._names:
            return result.image
        wanted = _tidied(result.image)
        number = (wanted.lstrip("0") or "0",) if wanted.isdecimal() else ()
        for key in (*_path_ends(wanted), *number):
            for table in self._tables:
                names = sorted(table.get(key, ()))
                if len(names) > 1:
                    raise LynError(
                        f"{result.place}: {result.image!r} could be {names[0]!r} or {names[1]!r}; "
                        "give the whole name, or choose a split with --split"
                    )
                if names:
                    return names[0]
        return None

    @functools.cached_property
    def _tables(self) -> list[dict[str, set[str]]]:
        whole, aliases, parts, numbers = tables = [
            defaultdict[str, set[str]](set) for _ in range(4)
        ]
        for example in self._examples:
            name = _tidied(example.name)
            whole[name].add(example.name)
            for alias in example.aliases:
                aliases[_tidied(alias)].add(example.name)
            for end in _path_ends(name):
                stem = end.rpartition(".")[0] or end
                parts[end].add(example.name)
                parts[stem].add(example.name)
                if stem.isdecimal():
                    numbers[stem.lstrip("0") or "0"].add(example.name)
        return list(tables)


def _tidied(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/"))


def _path_ends(path: str) -> Iterator[str]:
    """For a/b/c: itself, b/c and c."""
    while path:
        yield path
        path = path.partition("/")[2]
