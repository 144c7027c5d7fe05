"""Tells which of a picture's known files a new one was moved or copied from."""

import json
from collections.abc import Callable, Collection, Sequence

from lyn_tf.collection import last_seen
from lyn_tf.collection.last_seen import Places
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import KIN, XMP, form_of
from lyn_tf.data.tasks import TASKS

_MOST_COMPARED = 2500  # pairs; a picture with more copies than that allows goes by names alone


def origins(
    paths: Sequence[bytes],
    vanished: Sequence[PictureFile],
    staying: Sequence[PictureFile],
    read: Callable[[bytes, Collection[str]], Places],
) -> dict[bytes, PictureFile]:
    """Gives each path the known file that it is most like. A vanished one is moved only once.

    `read` gives what a new file's XMP and its places of the given roles say.
    """
    known = [*vanished, *staying]
    if len(known) < 2 and len(paths) == 1:
        return dict(zip(paths, known, strict=False))
    roles = {role for row in known for role in _own(row.seen)}
    is_compared = roles and len(paths) * len(known) <= _MOST_COMPARED
    said = {path: read(path, roles) if is_compared else {} for path in paths}

    def likeness(path: bytes, at: int) -> tuple[bool, bool, int, bool]:
        """Only a file that is just like one that stayed is its copy rather than a moved one."""
        now, then = said[path], _own(known[at].seen)
        is_same = {r: x.digest for r, x in now.items()} == {r: x.digest for r, x in then.items()}
        has_its_name = known[at].path.rpartition(b"/")[2] == path.rpartition(b"/")[2]
        return is_same, at < len(vanished), -len(_items(now) ^ _items(then)), has_its_name

    places = range(len(known) if is_compared else min(len(known), 50))
    pairs = sorted(((p, at) for p in paths for at in places), key=lambda x: likeness(*x))
    found, moved = dict[bytes, PictureFile](), set[int]()
    for path, at in reversed(pairs):
        if path not in found and at not in moved:
            found[path] = known[at]
            moved |= {at} if at < len(vanished) else set()
    return {path: known[0] for path in paths if known} | found


def inherit(new: PictureFile, origin: PictureFile | None) -> None:
    """The labels that were ours or the machine's in a file's places are so in its copy's."""
    if origin and (seen := _own(origin.seen)):
        texts = dict.fromkeys((role for role in seen if form_of(role) != XMP), "")
        new.reload(json.dumps(texts), last_seen.dumps({KIN + r: x for r, x in seen.items()}))


def _own(seen: Places) -> Places:
    """The places that go with a picture when it is copied, also those not yet read since."""
    named = ((role.removeprefix(KIN), each) for role, each in seen.items())
    return {
        role: each
        for role, each in named
        if form_of(role) in (XMP, *TASKS) and role.split()[1] not in ("at", "out")
    }


def _items(seen: Places) -> set[tuple[str, str, str]]:
    return {
        (r, n, x) for r, each in seen.items() for n, items in each.fields.items() for x in items
    }
