"""Takes splits from the names of folders and files, as Hugging Face's `train_set/`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile

from lyn_tf.data.listing import Listing, split_in, split_named

_FILLERS = re.compile(r"(data)?(sets?)?|splits?|images?|imgs?|photos|pictures|labels|annotations")
_MOST_LEVELS = 4


def plainly_a_split(name: str) -> str | None:
    """The split of a name that says nothing else: `test_set`, but not `test_tube`."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    is_plain = all(split_named(word) or _FILLERS.fullmatch(word) for word in words)
    return split_in(name) if is_plain else None


def splits_named(sizes: Mapping[str, int]) -> dict[str, str]:
    """The split of each of some sibling folders, given how many pictures each one holds.

    There must be two splits at least: `train/` beside `bus/` holds pictures of trains.
    """
    splits = {name: split for name in sizes if (split := split_in(name))}
    if len(splits) < len(sizes):
        splits = {name: split for name, split in splits.items() if plainly_a_split(name)}
    evals = [name for name in splits if re.search(r"(?<![a-z])eval(?![a-z])", name.lower())]
    if any(split == "val" for name, split in splits.items() if name not in evals):
        splits |= dict.fromkeys(evals, "test")  # beside `validation/`, `eval/` is what is left
    is_most = 2 * sum(sizes[name] for name in splits) > sum(sizes.values())
    return splits if is_most and len(set(splits.values())) > 1 else {}


def split_level(names: Collection[str], start: int = 0) -> tuple[int, dict[str, str]]:
    """How far down the folders of these pictures are splits, and which. With none, no splits."""
    folders = Counter(name.rpartition("/")[0] for name in names)
    for level in range(start, start + _MOST_LEVELS):
        sizes: Counter[str] = Counter()
        for folder, count in folders.items():
            sizes[_part(folder, level)] += count
        if splits := splits_named(sizes):
            return level, splits
    return 0, {}


def split_by_folders(listing: Listing) -> None:
    """Gives splits to a listing that has none, if its pictures lie in such folders."""
    if any(entry.split for entry in listing.entries):
        return
    names = [entry.name for entry in listing.entries if entry.texts]
    start = shared_depth([folder.split("/") for folder in {n.rpartition("/")[0] for n in names}])
    level, splits = split_level(names, start)
    if splits:
        for entry in listing.entries:
            entry.split = splits.get(_part(entry.name.rpartition("/")[0], level))
        listing.notes.append(f"The splits are from the folders {', '.join(sorted(splits)[:9])}.")


def shared_depth(paths: Iterable[list[str]]) -> int:
    """How many leading folders these paths have in common."""
    levels = zip(*paths, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _part(folder: str, level: int) -> str:
    return "".join(folder.split("/")[level : level + 1])
