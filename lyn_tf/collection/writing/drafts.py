"""Replaces a user's file so that it keeps its owner, its mode and its extended attributes."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

_ACL = "system.posix_acl_access"
_HAS_ATTRIBUTES = hasattr(os, "listxattr")


def write_draft(draft: Path, content: bytes, target: Path, picture: str) -> None:
    """Puts `content` on the disk beside `target`, like that file or else like its `picture`."""
    draft.parent.mkdir(parents=True, exist_ok=True)
    model = target if target.exists() else Path(picture) if picture else None
    draft.touch(0o600 if model else 0o666, exist_ok=False)
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        with suppress(OSError):  # Some file systems have no owners or modes.
            if model == target:
                _give_owner(draft, target)
                shutil.copystat(target, draft)
                os.utime(draft)
            elif model:
                _like_its_picture(draft, model)
        os.fsync(file.fileno())


def put_in_place(draft: Path, target: Path) -> None:
    if must_overwrite(draft, target):
        overwrite(target, draft.read_bytes())
        draft.unlink()
    else:
        draft.replace(target)


def must_overwrite(draft: Path, target: Path) -> bool:
    """Whether renaming would lose something, so that the file is written where it is."""
    return target.exists() and (target.stat().st_nlink > 1 or _traits(target) != _traits(draft))


def overwrite(target: Path, content: bytes) -> None:
    with target.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Makes new names in it outlast a loss of power, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _give_owner(draft: Path, model: Path) -> None:
    status = model.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(draft, *owner)


def _like_its_picture(draft: Path, picture: Path) -> None:
    """Whoever may not read the picture may not read its labels."""
    _give_owner(draft, picture)
    status, acl = picture.stat(), _attributes(picture).get(_ACL)
    if acl:
        os.setxattr(draft, _ACL, acl)
    elif _ACL in _attributes(draft):  # It came from the folder.
        os.removexattr(draft, _ACL)
    mode = status.st_mode & 0o666 | 0o600
    if draft.stat().st_gid != status.st_gid:  # To that group, the picture is anyone's.
        mode = mode & ~0o070 | (mode & mode >> 3 & 0o007) << 3
    draft.chmod(mode)


def _attributes(path: Path) -> dict[str, bytes]:
    with suppress(OSError):
        if _HAS_ATTRIBUTES:
            return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return {}


def _traits(path: Path) -> object:
    """Where Python cannot see extended attributes, no two files count as alike."""
    status = path.stat()
    attributes = _attributes(path) if _HAS_ATTRIBUTES else path
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), attributes
