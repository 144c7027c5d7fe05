"""Gathers what a new sidecar must begin with, so that it hides nothing.

Once a picture has a sidecar, digiKam ignores all the XMP inside the picture, and the EXIF and IPTC
that XMP can also hold.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from PIL.ExifTags import Base

from lyn_tf.collection.last_seen import LastSeen
from lyn_tf.collection.places import Unusable, content_of
from lyn_tf.collection.writing.changes import Outcome
from lyn_tf.collection.writing.packet import NAMESPACES, Element, Packet, digest_of, element
from lyn_tf.data import keywords
from lyn_tf.data.canned import is_canned
from lyn_tf.data.embedded import Metadata, metadata_inside
from lyn_tf.data.xmp import PROPERTIES

# An XMP property and its kind, then its record in IPTC and its tags in EXIF, the first that is set.
_OLDER = [
    ("dc:title", "Alt", 5, [Base.XPTitle]),
    ("dc:description", "Alt", 120, [Base.ImageDescription]),
    ("dc:creator", "Seq", 80, [Base.Artist, Base.XPAuthor]),
    ("dc:rights", "Alt", 116, [Base.Copyright]),
    ("tiff:ImageDescription", "Alt", None, [Base.ImageDescription]),
    ("exif:UserComment", "Alt", None, [Base.UserComment]),
    ("photoshop:Urgency", None, 10, []),
    ("photoshop:Category", None, 15, []),
    ("photoshop:SupplementalCategories", "Bag", 20, []),
    ("photoshop:Instructions", None, 40, []),
    ("photoshop:AuthorsPosition", None, 85, []),
    ("photoshop:City", None, 90, []),
    ("Iptc4xmpCore:Location", None, 92, []),
    ("photoshop:State", None, 95, []),
    ("Iptc4xmpCore:CountryCode", None, 100, []),
    ("photoshop:Country", None, 101, []),
    ("photoshop:TransmissionReference", None, 103, []),
    ("photoshop:Headline", None, 105, []),
    ("photoshop:Credit", None, 110, []),
    ("photoshop:Source", None, 115, []),
    ("photoshop:CaptionWriter", None, 122, []),
]
_RATING = f"{{{NAMESPACES['xmp']}}}Rating"
_ALSO_OLDER = {_RATING} | {
    f"{{{NAMESPACES[prefix]}}}{name}" for prefix, name in (row[0].split(":") for row in _OLDER)
}
_OF_THE_FILE_ALONE = "{http://ns.adobe.com/xmp/note/}HasExtendedXMP"
_LABELS = {
    PROPERTIES[name]
    for name in (*keywords.TAG_FIELDS, *keywords.DESCRIPTION_FIELDS)
    if name in PROPERTIES
}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def seed(picture: str, shared: Sequence[str], encoding: str | None) -> dict[str, Element]:
    """All that a picture holds as XMP properties, and over that, all that `shared` sidecars do."""
    metadata = (picture and metadata_inside(picture, encoding)) or Metadata()
    found = _from_iptc_and_exif(metadata)
    with suppress(Unusable):  # What no program can read there cannot be hidden either.
        found |= Packet(metadata.packet).properties()
    for path in shared:
        found |= Packet(content_of(path)).properties()
    found.pop(_OF_THE_FILE_ALONE, None)
    return found


def follow(packet: Packet, seen: LastSeen, properties: dict[str, Element]) -> Outcome:
    """Takes into our sidecar each of the seed's `properties` that has changed since it was copied.

    One that a person has changed in the sidecar too stays. Editors drop metadata unasked, and ours
    may be the last copy. So a removal is followed only where it is the only one, and the seed still
    has XMP of its own. Labels are merged elsewhere.
    """
    own, outcome = packet.properties(), Outcome()
    digests = {name: digest_of(value) for name, value in properties.items() if name not in _LABELS}
    is_meant = len(seen.copied.keys() - digests) == 1 and bool(properties.keys() - _ALSO_OLDER)
    for name in sorted(digests.keys() | seen.copied.keys()):
        before, here, short = seen.copied.get(name, ""), digest_of(own.get(name)), _short(name)
        if digests.get(name, "") in (before, here):
            continue
        if here != before:
            outcome.remarks.append(f"{short} was changed both here and inside the picture")
        elif name in digests or is_meant:
            packet.put(name, properties.get(name))
            outcome.followed.append(short if name in digests else f"the removal of {short}")
        else:
            outcome.remarks.append(f"{short} has left the picture, and is kept here")
    seen.copied = {k: seen.copied[k] for k in seen.copied.keys() & packet.properties()} | digests
    return outcome


def fit_for_xml(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def _short(name: str) -> str:
    return name.rpartition("}")[2]


def _from_iptc_and_exif(metadata: Metadata) -> dict[str, Element]:
    found = {}
    for prefixed, kind, record, tags in _OLDER:
        texts = metadata.iptc_texts((2, record)) if record else []
        in_exif = not texts
        texts = texts or [text for text in map(metadata.exif_text, tags) if text][:1]
        texts = list(map(fit_for_xml, texts))
        if texts and not (prefixed == "dc:description" and is_canned(texts[0], in_exif=in_exif)):
            prefix, _, name = prefixed.partition(":")
            whole = f"{{{NAMESPACES[prefix]}}}{name}"
            found[whole] = element(whole, kind, texts)
    if isinstance(stars := metadata.exif.get(Base.Rating), int):
        found[_RATING] = element(_RATING, None, [str(stars)])
    return found
