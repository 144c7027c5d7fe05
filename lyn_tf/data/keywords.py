"""Makes labels of a photograph's metadata, wherever that was kept.

`Fields` go by ExifTool's names. A hierarchy is one tag, with bars between its levels.
"""

import re
from collections.abc import Mapping, Sequence

from lyn_tf.data.meaning import spelling_key
from lyn_tf.data.verdicts import Judged, Label, Verdict

Fields = Mapping[str, Sequence[str]]

LEVELS = "|"
SUBJECT, LIGHTROOM, DIGIKAM = "Subject", "HierarchicalSubject", "TagsList"
IPTC_KEYWORDS, WINDOWS_KEYWORDS = "Keywords", "XPKeywords"
DESCRIPTION, TIFF_DESCRIPTION = "Description", "TiffImageDescription"
IPTC_CAPTION, EXIF_DESCRIPTION = "Caption-Abstract", "ImageDescription"
MACHINE_TAGS, MACHINE_DESCRIPTION = "MachineTags", "MachineDescription"
DARKTABLE = "XMPVersion"  # darktable puts it in every sidecar that it writes

HIERARCHIES, FLAT = (LIGHTROOM, DIGIKAM), (SUBJECT, IPTC_KEYWORDS, WINDOWS_KEYWORDS)
KEYWORDS = (*HIERARCHIES, *FLAT)
DESCRIPTIONS = (DESCRIPTION, IPTC_CAPTION, EXIF_DESCRIPTION, TIFF_DESCRIPTION)  # the first counts
TAG_FIELDS = (*KEYWORDS, MACHINE_TAGS)
DESCRIPTION_FIELDS = (*DESCRIPTIONS, MACHINE_DESCRIPTION)

IPTC_KEYWORD_BYTES = 64
_HOUSEKEEPING = ("darktable|", "_Digikam_Internal_Tags_")  # programs' notes to themselves
_CAMERAS_OWN = re.compile(
    r"[A-Z ]*DIGITAL (STILL )?CAMERA|[A-Z]+ (DSC|CSC|CAMERA PICTURES)|<[^<>]*>|DCIM[\\/\d].*"
    r"|default|dav|sdr|cof|hdr|_[a-z]{3,5}|Exif_JPEG_\w+|Created with GIMP|Processed with VSCO.*"
    r"|Screenshot"
)


def tags_in(fields: Fields) -> list[Label]:
    """Programs repeat a hierarchy's levels as plain keywords, which are then no tags."""
    flat = [*fields.get(SUBJECT, ())]
    if iptc := fields.get(IPTC_KEYWORDS):
        copies = {copy for tag in flat for copy in iptc_forms(tag)}
        flat += [tag for tag in iptc if tag not in copies]
    flat += fields.get(WINDOWS_KEYWORDS, ())
    paths = [*fields.get(LIGHTROOM, ())]
    slashed = {path.replace(LEVELS, "/") for path in (*paths, *flat)}  # such as AC/DC
    paths += [p.replace("/", LEVELS) for p in fields.get(DIGIKAM, ()) if p not in slashed]
    paths += [tag for tag in flat if LEVELS in tag]
    paths = [LEVELS.join(filter(None, map(str.strip, path.split(LEVELS)))) for path in paths]

    machine = set(map(spelling_key, fields.get(MACHINE_TAGS, ())))
    levels = {spelling_key(level) for path in paths for level in path.split(LEVELS)}
    parents = {
        path[: bar.start()]
        for path in paths
        if spelling_key(path) not in machine
        for bar in re.finditer(r"\|", path)
    }
    tags = [path for path in paths if path and path not in parents]
    tags += [tag for tag in flat if LEVELS not in tag and spelling_key(tag) not in levels]
    return [
        Judged(tag, Verdict.MACHINE) if spelling_key(tag) in machine else tag
        for tag in dict.fromkeys(tags)
        if not tag.startswith(_HOUSEKEEPING)
    ]


def descriptions_in(fields: Fields) -> list[Label]:
    """One description at most counts, since the other fields hold copies or older forms of it."""
    machine = [text.split() for text in fields.get(MACHINE_DESCRIPTION, ())]
    passed: dict[Label, None] = {}
    for text in (text for name in DESCRIPTIONS for text in fields.get(name, ())):
        if text.split() in machine:
            passed[Judged(text, Verdict.MACHINE)] = None
        elif is_canned(text):
            passed[Judged(text, Verdict.CANNED)] = None
        else:
            return [*passed, text]
    return list(passed)


def is_canned(description: str) -> bool:
    """Whether a camera or a program wrote it, rather than a person."""
    return _CAMERAS_OWN.fullmatch(description) is not None


def iptc_forms(tag: str) -> set[str]:
    """What may be left of a keyword in IPTC, which cuts it short and may lack its letters."""
    if tag.isascii() and len(tag) <= IPTC_KEYWORD_BYTES:
        return {tag}
    lossy = (tag.encode(code, "replace").decode(code) for code in ("cp1252", "latin-1", "ascii"))
    cut = tag.encode()[:IPTC_KEYWORD_BYTES].decode(errors="ignore")
    return {tag, *(form.strip() for form in (cut, *(x[:IPTC_KEYWORD_BYTES] for x in lossy)))}


def is_emptied(fields: Fields, names: Sequence[str]) -> bool:
    """Whether some of these fields are there, and all of those are empty."""
    return any(name in fields for name in names) and not any(fields.get(name) for name in names)


def uncut(fields: Fields, known: Sequence[str]) -> dict[str, list[str]]:
    """Makes whole again those of the `known` tags that darktable has cut at their comma."""
    whole = {tag.partition(",")[0].strip(): tag for tag in known if "," in tag}
    whole = {part: tag for part, tag in whole.items() if part not in known}
    whole |= {p.rpartition(LEVELS)[2]: t.rpartition(LEVELS)[2] for p, t in whole.items()}
    return {
        name: [whole.get(item, item) if name in (SUBJECT, LIGHTROOM) else item for item in items]
        for name, items in fields.items()
    }


def kept_up(fields: Fields) -> Fields:
    """A sidecar's fields, less any that its owner leaves stale: darktable ignores digiKam's."""
    if DARKTABLE not in fields or not fields.get(DIGIKAM):
        return fields
    return uncut(fields, [tag.replace("/", LEVELS) for tag in fields[DIGIKAM]]) | {DIGIKAM: []}
