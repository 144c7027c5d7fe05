"""Makes labels of a photograph's metadata, wherever that was kept.

`Fields` go by ExifTool's names. A hierarchy is one tag, with bars between its levels.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from lyn_tf.data.canned import is_canned
from lyn_tf.data.meaning import spaced, spelling_key
from lyn_tf.data.verdicts import Judged, Label, Verdict

Fields = Mapping[str, Sequence[str]]

LEVELS = "|"
SUBJECT, LIGHTROOM, DIGIKAM = "Subject", "HierarchicalSubject", "TagsList"
IPTC_KEYWORDS, WINDOWS_KEYWORDS = "Keywords", "XPKeywords"
DESCRIPTION, TIFF_DESCRIPTION = "Description", "TiffImageDescription"
IPTC_CAPTION, EXIF_DESCRIPTION = "Caption-Abstract", "ImageDescription"
MACHINE_TAGS, MACHINE_DESCRIPTION = "MachineTags", "MachineDescription"
DARKTABLE = "XMPVersion"  # darktable puts it in every sidecar that it writes
# Programs that keep IPTC and XMP in step store a digest of the IPTC. It shows a later change there.
IPTC_STATE, IN_STEP, NEWER = "IPTCDigest", "in step", "newer"

HIERARCHIES, FLAT = (LIGHTROOM, DIGIKAM), (SUBJECT, IPTC_KEYWORDS, WINDOWS_KEYWORDS)
KEYWORDS = (*HIERARCHIES, *FLAT)
DESCRIPTIONS = (DESCRIPTION, IPTC_CAPTION, EXIF_DESCRIPTION, TIFF_DESCRIPTION)  # the first counts
TAG_FIELDS = (*KEYWORDS, MACHINE_TAGS, IPTC_STATE)
DESCRIPTION_FIELDS = (*DESCRIPTIONS, MACHINE_DESCRIPTION, IPTC_STATE)

IPTC_KEYWORD_BYTES, IPTC_CAPTION_BYTES = 64, 2000
_HOUSEKEEPING = ("darktable|", "_Digikam_Internal_Tags_")  # programs' notes to themselves
_CODE_PAGES = ("cp1252", "latin-1", "ascii", "cp1250", "cp1251", "mac-roman")
_COMMA = re.compile(r"(?<!\d),|,(?!\d)|[，、]")


def tags_in(fields: Fields) -> list[Label]:
    """Programs repeat a hierarchy's levels as plain keywords, which are then no tags."""
    if not any(map(fields.get, KEYWORDS)):
        return []
    flat = apart(entries := fields.get(SUBJECT, ()), fields)
    if (iptc := fields.get(IPTC_KEYWORDS)) and not _is_iptc_old(fields):
        copies = {form for tag in (*entries, *flat) for form in iptc_forms(tag)}
        whole = [entry for entry in iptc if entry not in copies and not _is_cut_list(entry, flat)]
        flat += [tag for tag in apart(whole, fields) if tag not in copies]
    flat += apart(fields.get(WINDOWS_KEYWORDS, ()), fields)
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


def united(places: Iterable[Fields]) -> Fields:
    """The keywords of several places as those of one."""
    found = defaultdict[str, list[str]](list)
    for fields in places:
        for name, texts in fields.items():
            if name != IPTC_STATE and not (name == IPTC_KEYWORDS and _is_iptc_old(fields)):
                found[name] += texts
    return found


def _is_iptc_old(fields: Fields) -> bool:
    """IPTC that has not changed since it agreed with XMP has nothing that XMP should have."""
    return bool(fields.get(SUBJECT)) and IN_STEP in fields.get(IPTC_STATE, ())


def apart(entries: Sequence[str], fields: Fields) -> list[str]:
    """The keywords in a plain field's entries. One that a hierarchy has as a level is whole."""
    if all(len(parts_of(entry)) == 1 for entry in entries):
        return list(entries)
    signs = {LIGHTROOM: LEVELS, DIGIKAM: "/"}
    paths = ((path, sign) for name, sign in signs.items() for path in fields.get(name, ()))
    whole = {spelling_key(level) for path, sign in paths for level in (path, *path.split(sign))}
    return [x for e in entries for x in ([e] if spelling_key(e) in whole else parts_of(e))]


@lru_cache(maxsize=65536)
def parts_of(entry: str) -> tuple[str, ...]:
    """Some programs join keywords in one entry. `Rome, Italy` and `1,000 steps` are one each."""
    parts = [part for part in re.split("[;；]", entry) if part.strip()]
    if len(parts) < 2:
        parts = [part for part in _COMMA.split(entry) if part.strip()]
        is_spaced = all(part[0] == " " for part in parts[1:])
        is_a_name = len(parts) == 2 and not any(part.strip()[0].islower() for part in parts)
        if len(parts) < 2 or (is_spaced and (is_a_name or re.search(" (and|&) ", parts[-1]))):
            return (entry,)
    are_words = all(re.search(r"\w", part) for part in parts)
    return tuple(map(str.strip, parts)) if are_words else (entry,)


def _is_cut_list(entry: str, keywords: Sequence[str]) -> bool:
    """Whether IPTC has XMP's keywords in one entry, which its limit has cut in mid-word."""
    if len(entry.encode(errors="replace")) < IPTC_KEYWORD_BYTES - 3:
        return False
    return all(any(tag.startswith(part) for tag in keywords) for part in parts_of(entry))


def descriptions_in(fields: Fields, canned: Collection[str] = ()) -> list[Label]:
    """One description at most counts, since the other fields hold copies or older forms of it."""
    machine = [text.split() for text in fields.get(MACHINE_DESCRIPTION, ())]
    passed: dict[Label, None] = {}
    for text, is_a_persons in descriptions(fields, canned):
        if text.split() in machine:
            passed[Judged(text, Verdict.MACHINE)] = None
        elif not is_a_persons:
            passed[Judged(text, Verdict.CANNED)] = None
        else:
            return [*passed, text]
    return list(passed)


def descriptions(fields: Fields, canned: Collection[str] = ()) -> Iterator[tuple[str, bool]]:
    """Each field's text, the one that counts most first, and whether a person may have written it.

    `canned` are the texts that the library as a whole has shown to be a camera's.
    """
    names: Sequence[str] = DESCRIPTIONS
    if NEWER in fields.get(IPTC_STATE, ()):
        pairs = ((a, b) for a in fields.get(IPTC_CAPTION, ()) for b in fields.get(DESCRIPTION, ()))
        if not any(is_copy(*pair) for pair in pairs):
            names = sorted(names, key=lambda name: name != IPTC_CAPTION)
    for name in names:
        in_exif = name in (EXIF_DESCRIPTION, TIFF_DESCRIPTION)
        for text in fields.get(name, ()):
            yield text, not (text in canned or is_canned(text, in_exif=in_exif))


def is_copy(text: str, of: str) -> bool:
    """Whether a description is another, or what IPTC or EXIF has left of it."""
    if spaced(text) == spaced(of):
        return True
    if "?" not in text and len(text.encode(errors="replace")) < IPTC_CAPTION_BYTES - 4:
        return False
    ours, theirs = (spaced(each).encode("ascii", "replace") for each in (text, of))
    return ours == theirs or (len(ours) > IPTC_CAPTION_BYTES // 4 and theirs.startswith(ours[:-2]))


@lru_cache(maxsize=65536)
def iptc_forms(tag: str) -> frozenset[str]:
    """What may be left of a keyword in IPTC, which cuts it short and does not name its encoding."""
    if tag.isascii():
        return frozenset((tag, tag[:IPTC_KEYWORD_BYTES].strip()))
    letters = [(x, unicodedata.normalize("NFD", x)[0]) for x in unicodedata.normalize("NFC", tag)]
    texts = {tag, "".join(own for own, _ in letters), "".join(bare for _, bare in letters)}
    texts.add("".join(own if own.encode("cp1252", "ignore") else bare for own, bare in letters))
    forms = {tag, re.sub(r"[^\0-\x7f]", lambda x: "?" * len(x[0].encode(errors="replace")), tag)}
    for text, code in ((text, code) for text in texts for code in ("utf-8", *_CODE_PAGES)):
        for data in ((whole := text.encode(code, "replace")), whole[:IPTC_KEYWORD_BYTES]):
            forms |= {data.decode(code, "ignore"), data.decode("cp1252", "replace")}
            forms |= {data.decode("latin-1"), data.decode(code, "replace")}
    return frozenset(form.strip() for form in forms)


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
