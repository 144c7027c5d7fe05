"""Reads the fields that hold labels out of an XMP packet."""

import os
from collections.abc import Collection
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Unrecognised
from lyn_tf.data.markup import parse_xml

MAX_BYTES = 20_000_000
PROPERTIES = {
    "Subject": "{http://purl.org/dc/elements/1.1/}subject",
    "Description": "{http://purl.org/dc/elements/1.1/}description",
    "TiffImageDescription": "{http://ns.adobe.com/tiff/1.0/}ImageDescription",
    "HierarchicalSubject": "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject",
    "TagsList": "{http://www.digikam.org/ns/1.0/}TagsList",
    "MachineTags": "{urn:lyn-tf:xmp:1.0/}MachineTags",
    "MachineDescription": "{urn:lyn-tf:xmp:1.0/}MachineDescription",
    "XMPVersion": "{http://darktable.sf.net/}xmp_version",
}
TOOLKIT = "XMPToolkit"  # the program that wrote the packet, which stands outside its properties
TOOLKIT_ATTRIBUTE = "{adobe:ns:meta/}xmptk"
PEOPLE = "PersonInImage"  # the names of faces, in whichever standard
_PERSON = (
    "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}PersonInImage",
    "{http://ns.microsoft.com/photo/1.2/t/Region#}PersonDisplayName",
)
_REGION = "{http://www.metadataworkinggroup.com/schemas/regions/}"
RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def fields_in(packet: bytes, names: Collection[str], place: object) -> dict[str, list[str]]:
    """The texts of those of the named fields that are there. Raises Unrecognised for damage."""
    if len(packet) > MAX_BYTES:
        raise LynError(f"{place} is over the limit of {MAX_BYTES:,} bytes for XMP; remove it")
    root = parse_xml(packet, place)
    if (rdf := next(root.iter(f"{RDF}RDF"), None)) is None:
        raise Unrecognised("it has no rdf:RDF")
    wanted = {PROPERTIES[name]: name for name in names if name in PROPERTIES}
    fields: dict[str, list[str]] = {}
    if TOOLKIT in names and (toolkit := root.get(TOOLKIT_ATTRIBUTE)):
        fields[TOOLKIT] = [toolkit]
    if PEOPLE in names and any(word in packet for word in (b"Region", b"PersonInImage")):
        fields[PEOPLE] = _people(rdf)
    for description in rdf.iterchildren(f"{RDF}Description"):
        for key, name in wanted.items():  # a simple value may be an attribute
            if (value := description.get(key)) is not None:
                fields.setdefault(name, []).append(value)
        for element in description.iterchildren(*wanted):
            fields.setdefault(wanted[element.tag], []).extend(_texts(element))
    return {name: list(filter(None, map(str.strip, texts))) for name, texts in fields.items()}


def fields_of_sidecar(path: str, names: Collection[str]) -> dict[str, list[str]]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path takes as long to make)
        packet = file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES + 1))
    if not packet.strip():
        raise Unrecognised("the file is empty")
    return fields_in(packet, names, path)


def _people(rdf: Any) -> list[str]:
    """A region's fields may be elements or attributes."""

    def values(holder: Any, key: str) -> list[str]:
        return [holder.get(key, ""), *(t for x in holder.iterchildren(key) for t in _texts(x))]

    found = list[str]()
    for element in rdf.iter("{*}*"):
        found += (name for key in _PERSON for name in values(element, key))
        if "Face" in values(element, f"{_REGION}Type"):
            found += values(element, f"{_REGION}Name")
    return found


def _texts(element: Any) -> list[str]:
    """A simple value, the items of a list, or of alternative languages the default."""
    if not len(element):
        return [element.text or ""]
    items = list(element[0].iterchildren(f"{RDF}li"))
    if element[0].tag == f"{RDF}Alt":
        items = sorted(items, key=lambda item: item.get(LANGUAGE) != "x-default")[:1]
    texts = [item.text or item.findtext(f".//{RDF}value", "") for item in items]
    return sorted(texts) if element[0].tag == f"{RDF}Bag" else texts  # a bag has no order
