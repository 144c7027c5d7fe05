"""Where exports lie: `MODEL/VERSION/`, as TF Serving reads them. It needs no TensorFlow."""

import os
from contextlib import suppress
from pathlib import Path

ABOUT = Path("assets.extra", "lyn_tf.json")
WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")


def versions(folder: Path) -> list[Path]:
    """The numbered folders in `folder`, oldest first."""
    found = folder.iterdir() if folder.is_dir() else ()
    return sorted(filter(_is_numbered, found), key=lambda path: int(path.name))


def is_export(folder: Path) -> bool:
    return (folder / ABOUT).is_file()


def models_at(path: Path) -> dict[str, dict[int, Path]]:
    """Each model's versions by number. A model is named after its folder.

    `path` is one version, a model's folder of versions, or a folder of such folders.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    if is_export(path):
        name, number = (path.parent.name, int(path.name)) if _is_numbered(path) else (path.name, 1)
        return {name: {number: path}}
    if own := _exports(path):
        return {path.name: own}
    return models_in(path) if path.is_dir() else {}


def models_in(folder: Path) -> dict[str, dict[int, Path]]:
    """As `models_at`, for the folders in `folder`."""
    found = {each.name: _exports(each) for each in sorted(folder.iterdir())}
    return {name: own for name, own in found.items() if own and name.isprintable()}


def _exports(folder: Path) -> dict[int, Path]:
    with suppress(PermissionError):  # someone else's folder, such as lost+found
        return {int(version.name): version for version in versions(folder) if is_export(version)}
    return {}


def _is_numbered(path: Path) -> bool:
    return path.name.isascii() and path.name.isdigit()
