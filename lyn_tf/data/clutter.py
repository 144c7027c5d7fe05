"""Knows the folders in which systems and photo managers keep thumbnails and deleted files.

A plain word such as `trash` may name a class of pictures, so it counts only in its usual company.
"""

import re
from collections.abc import Collection

_ANYWHERE = re.compile(
    r"__macosx|system volume information|lost\+found|network trash folder|temporary items"
    r"|[#@$]recycle(\.bin)?|recycler|[#~]snapshots?"
    r"|@(eadir|tmp|sharebin|sharesnap|recently-snapshot|transcode|__thumb|thumbnails?)"  # a NAS's
    r"|.*\.(lrdata|lrcat-data)|\[originals\]|_+thumb(nail)?s"
    r"|files_(trashbin|versions)|appdata_oc\w+"  # Nextcloud's
    r"|\.(.*(trash|thumb|snapshot|originals).*|stversions|recycle)",
    re.IGNORECASE,
)
_SMALL_COPIES = "thumbs|thumbnails|previews"
_TRASH = "trash|bin|papierkorb|corbeille|papelera|cestino|prullenbak|lixeira"
# The name of a folder, and which of the folders in it are not the library.
_INSIDE = [
    (re.compile(parent, re.IGNORECASE), names)
    for parent, names in (
        (r".*\.(photos?library|aplibrary)", "(?!(originals|masters)$).*"),
        (r"captureone|.*\.cocatalog", "cache"),
        (r"google [pf]h?oto'?s?", _TRASH),
    )
]
# The same, by the name of a file or folder that lies beside them.
_BESIDE = [
    (re.compile(sign, re.IGNORECASE), names)
    for sign, names in (
        (r".*\.cosessiondb", _TRASH),  # Capture One
        (r"encoded-video", "thumbs|profile"),  # Immich
        (r"sidecar|serial", "cache|sidecar"),  # PhotoPrism
        (r"[^.].*\.(jpe?g|png|heic|tiff?|webp)", _SMALL_COPIES),
    )
]
_DOUBTFUL = re.compile("|".join(names for _, names in _BESIDE), re.IGNORECASE)


def is_clutter(name: str) -> bool:
    """Whether a folder is that wherever it lies."""
    return _ANYWHERE.fullmatch(name) is not None


def clutter_among(parent: str, folders: Collection[str], files: Collection[str]) -> list[str]:
    """Those of the `folders` in the folder named `parent` that are no part of the library."""
    patterns = [names for own, names in _INSIDE if own.fullmatch(parent)]
    if any(map(_DOUBTFUL.fullmatch, folders)):
        patterns += [
            names for sign, names in _BESIDE if any(map(sign.fullmatch, (*folders, *files)))
        ]
    return [
        name
        for name in folders
        if is_clutter(name) or any(re.fullmatch(each, name, re.IGNORECASE) for each in patterns)
    ]
