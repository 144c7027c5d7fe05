"""A folder of images, each with a text file of its name that has one annotation a line."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from lyn_tf.core.textfiles import UNICODE, detect, encoding_of, read_text
from lyn_tf.data.listing import Listing, TypedLists, lines_of
from lyn_tf.data.meaning import is_closed, is_sentence, is_tag_list
from lyn_tf.data.pairing import Folder, Pairs
from lyn_tf.data.readers import read_as
from lyn_tf.data.readers.cells import list_in
from lyn_tf.data.readers.tag_lists import cut, separator_of
from lyn_tf.data.reading import Reading

SUFFIXES = (".txt", ".caption", ".tags")

Texts = dict[str, list[str]]  # each file's lines


def read(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    if not (pairs := folder.pairs(SUFFIXES)).files:
        return None
    return read_as("text files", (pairs, _read_lines(pairs, reading.encoding)), path, reading)


def read_if_most_have_one(folder: Folder, path: Path, reading: Reading) -> Listing | None:
    return read(folder, path, reading) if folder.pairs(SUFFIXES).cover_most_pictures() else None


def read_texts(files: tuple[Pairs, Texts], path: Path, reading: Reading) -> Listing:
    (pairs, texts), are_tags = files, reading.task_entry.is_tagging
    listing = pairs.listing("images with sidecar text files")
    if not reading.any_labels:
        listing.notes += _drop_other_files(texts, pairs.files.values(), are_tags)
        listing.notes += _drop_other_lines(texts, are_tags)
    if are_tags:
        contents = {file: list_in("\n".join(lines)) for file, lines in texts.items()}
        typed = [text for text in contents.values() if isinstance(text, str) and text]
        listing.typed = TypedLists(typed, expected=True)
        separator = reading.list_separator or separator_of(listing.typed)
        texts = {f: cut(c, separator) if isinstance(c, str) else c for f, c in contents.items()}
    elif _most(is_tag_list, texts.values()):
        listing.notes.append("The tags are read as sentences; give --task tags to tag images.")
    for entry in listing.entries:
        for file in pairs.files.get(entry.name, ()):
            if file in texts:
                entry.place, entry.sidecars = file, (*entry.sidecars, file)
                listing.add(entry.name, texts[file] or [""], file, image=entry.image)
    listing.skipped += pairs.orphans()
    return listing


def _read_lines(pairs: Pairs, encoding: str | None) -> Texts:
    files = {file: Path(file) for file in sorted(pairs.paired)}
    # One caption is too short to tell its code page by, so all are judged together.
    contents = (path.read_bytes() for path in files.values())
    legacy = b"\n".join(c for c in contents if not c.isascii() and detect(c) not in UNICODE)
    if legacy and not encoding:
        encoding = encoding_of(legacy, f"Some text in {pairs.home}", None)
    return {
        file: [line for line in lines_of(read_text(path, encoding), path) if line.strip()]
        for file, path in files.items()
    }


def _drop_other_files(texts: Texts, owned: Collection[list[str]], are_tags: bool) -> list[str]:
    """Where one suffix holds tags and another sentences, keeps the task's. Returns a note."""
    kinds = defaultdict(list)
    for file, lines in texts.items():
        kinds[_suffix(file)].append(lines)
    if len(kinds) < 2:
        return []
    prose = {suffix for suffix, files in kinds.items() if _most(is_sentence, files)}
    lists = {suffix for suffix, files in kinds.items() if _most(is_tag_list, files)} - prose
    lists |= kinds.keys() & {".tags"}
    if 2 * sum(len(set(map(_suffix, files))) > 1 for files in owned) > len(owned):
        # Pictures have both, so the files differ in kind even where the words are too few to tell.
        prose = prose or kinds.keys() & {".caption"} - lists
        lists = kinds.keys() - prose if prose else lists
    others = prose - lists if are_tags else lists
    if not others or len(others) == len(kinds):
        return []
    for file in [file for file in texts if _suffix(file) in others]:
        del texts[file]
    named, kind = " and ".join(sorted(others)), "captions" if are_tags else "lists of tags"
    return [f"The {named} files hold {kind}, so this --task does not read them; --any-labels does."]


def _drop_other_lines(texts: Texts, are_tags: bool) -> list[str]:
    """As above, where files of one suffix hold plenty of both. Returns a note."""
    prose = {line for lines in texts.values() for line in lines if _is_prose(line, len(lines))}
    lists = {line for lines in texts.values() for line in lines if _is_list(line)}
    own, others = (lists, prose) if are_tags else (prose, lists)

    def share(kind: set[str]) -> float:
        return sum(not kind.isdisjoint(lines) for lines in texts.values()) / len(texts)

    if not others or share(own) < 0.25 or (not are_tags and share(others) < 0.1):
        return []
    mixed = [file for file, lines in texts.items() if not others.isdisjoint(lines)]
    example = next(line for line in texts[mixed[0]] if line in others)
    for file in mixed:
        texts[file] = [line for line in texts[file] if line not in others]
        if not texts[file]:
            del texts[file]
    return [
        f"Files whose {'sentences' if are_tags else 'lists of tags'} this --task does not read: "
        f"{len(mixed):,}, such as {mixed[0]} ({example[:60]!r}); --any-labels reads them."
    ]


def _is_prose(line: str, among: int) -> bool:
    return (among == 1 or is_closed(line)) and is_sentence(line)


def _is_list(line: str) -> bool:
    """`A dog, running` is as short as a list."""
    opens_a_caption = re.match(r"\s*(an?|the|two|three) ", line, re.IGNORECASE)
    return is_tag_list(line) and not opens_a_caption and not is_sentence(line)


def _most(is_kind: Callable[[str], bool], files: Collection[list[str]]) -> bool:
    firsts = [lines[0] for lines in files if lines][:2000]
    return 2 * sum(map(is_kind, firsts)) > len(firsts)


def _suffix(file: str) -> str:
    return file[file.rindex(".") :].lower()
