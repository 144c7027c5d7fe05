"""Changes properties of an XMP packet, and leaves the rest of it as it is."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any

from lxml import etree

from lyn_tf.collection.places import Unusable
from lyn_tf.core.errors import LynError
from lyn_tf.data import keywords
from lyn_tf.data.keywords import DIGIKAM, MACHINE_DESCRIPTION, MACHINE_TAGS, Fields
from lyn_tf.data.markup import checked_xml
from lyn_tf.data.xmp import LANGUAGE, PROPERTIES, RDF, TOOLKIT_ATTRIBUTE

NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "lyn": "urn:lyn-tf:xmp:1.0/",
}
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF[1:-1]}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()
_DEFAULT = "x-default"

Element = Any


class Packet:
    """One file's XMP, or with no content a new sidecar's."""

    def __init__(self, content: bytes | None = None) -> None:
        try:
            parser = etree.XMLParser(resolve_entities=False, no_network=True)
            self._root = etree.fromstring(checked_xml(content or b"", "it") or _EMPTY, parser)
        except etree.XMLSyntaxError as error:
            raise Unusable(f"it is not valid XMP ({error.msg}): mend or remove it") from None
        except LynError as error:
            raise Unusable(str(error)) from None
        if (rdf := next(self._root.iter(f"{RDF}RDF"), None)) is None:
            raise Unusable("it is not valid XMP (it has no rdf:RDF): mend or remove it")
        if not (content or b"").strip():
            self._root.set(TOOLKIT_ATTRIBUTE, "lyn_tf")
        self._rdf, self._is_declared = rdf, b"<?xml" in (content or b"")[:20].replace(b"\0", b"")

    def properties(self) -> dict[str, Element]:
        """A copy of each, by its full name. One that is written as an attribute is an element."""
        found = {}
        for block in self._blocks():
            for name, value in block.attrib.items():
                if name.startswith("{") and not name.startswith((RDF, LANGUAGE)):
                    prefixes = {p: uri for p, uri in block.nsmap.items() if f"{{{uri}}}" in name}
                    found[name] = etree.Element(name, nsmap=prefixes)
                    found[name].text = value
            found |= {each.tag: copy.deepcopy(each) for each in block.iterchildren("{*}*")}
        return found

    def put(self, name: str, value: Element | None) -> None:
        """Replaces a whole property, or with None removes it."""
        for block in self._blocks():
            block.attrib.pop(name, None)
            for old in list(block.iterchildren(name)):
                _detach(old)
        if value is not None:
            if not self._blocks():
                etree.SubElement(self._rdf, f"{RDF}Description", {f"{RDF}about": ""})
            _append(self._blocks()[0], copy.deepcopy(value))

    def change(self, before: Fields, after: Fields) -> None:
        """Makes the fields of labels what `after` has. Their other items and languages stay."""
        for field in (*keywords.TAG_FIELDS, *keywords.DESCRIPTION_FIELDS):
            if field not in PROPERTIES or before.get(field) == after.get(field):
                continue
            name, texts = PROPERTIES[field], after.get(field, [])
            lists = [each for b in self._blocks() for each in b.findall(f"{name}/{RDF}*")]
            if field in (MACHINE_TAGS, MACHINE_DESCRIPTION):
                kind = "Bag" if field == MACHINE_TAGS else None
                self.put(name, element(name, kind, texts) if texts else None)
            elif not lists:
                kind = "Alt" if field in keywords.DESCRIPTIONS else "Bag"
                self.put(name, element(name, "Seq" if field == DIGIKAM else kind, texts))
            elif field in keywords.DESCRIPTIONS:
                _set_default(lists[0], "".join(texts))
            else:
                _set_items(lists, before.get(field, ()), texts)

    def content(self) -> bytes:
        tree, declared = self._root.getroottree(), self._is_declared
        return etree.tostring(tree, encoding="UTF-8", xml_declaration=declared) + b"\n"

    def _blocks(self) -> list[Element]:
        return list(self._rdf.iterchildren(f"{RDF}Description"))


def element(name: str, kind: str | None, texts: Sequence[str]) -> Element:
    """A property with one text, or with a list of the `kind` Bag, Seq or Alt."""
    prefixes = {prefix: uri for prefix, uri in NAMESPACES.items() if f"{{{uri}}}" in name}
    made = etree.Element(name, nsmap=prefixes | {"rdf": RDF[1:-1]})
    if kind is None:
        made.text = texts[0]
        return made
    items = etree.SubElement(made, f"{RDF}{kind}")
    for text in ["".join(texts[:1])] if kind == "Alt" else texts:
        etree.SubElement(
            items, f"{RDF}li", {LANGUAGE: _DEFAULT} if kind == "Alt" else {}
        ).text = text
    etree.indent(made, " ", level=3)
    return made


def digest_of(value: Element | None) -> str:
    """Of a property's values, however a program has laid them out."""
    if value is None:
        return ""
    values = []
    for part in value.iter("{*}*"):
        named = [(part.tag, (part.text or "").strip()), *part.attrib.items()]
        values += [(key, text) for key, text in named if text and key not in _SYNTAX]
    return hashlib.sha256(ascii(sorted(values)).encode()).hexdigest()[:16]


_SYNTAX = (f"{RDF}parseType", f"{RDF}about")


def _set_items(lists: Sequence[Element], before: Sequence[str], after: Sequence[str]) -> None:
    for item in (item for each in lists for item in list(each.iterchildren(f"{RDF}li"))):
        text = (item.text or "").strip()
        if text in before and text not in after:
            _detach(item)
    for text in (text for text in after if text not in before):
        (item := etree.Element(f"{RDF}li")).text = text
        _append(lists[-1], item)


def _set_default(languages: Element, text: str) -> None:
    """Another language changes with the default only if it is a copy of that."""
    items = list(languages.iterchildren(f"{RDF}li"))
    if (default := next((x for x in items if x.get(LANGUAGE) == _DEFAULT), None)) is None:
        languages.insert(0, default := etree.Element(f"{RDF}li", {LANGUAGE: _DEFAULT}))
    old = default.text
    for item in (default, *(x for x in items if old and x.text == old)):
        item.text = text


def _append(parent: Element, child: Element) -> None:
    """On a line of its own, if its siblings have theirs."""
    closing = parent[-1].tail if len(parent) else parent.text
    opening = parent.text if len(parent) else closing and f"{closing} "
    if len(parent):
        parent[-1].tail = opening
    else:
        parent.text = opening
    parent.append(child)
    child.tail = closing


def _detach(child: Element) -> None:
    parent, previous = child.getparent(), child.getprevious()
    if child.getnext() is None and previous is not None:
        previous.tail = child.tail
    elif child.getnext() is None:
        parent.text = None  # ExifTool would take the white space of an empty list for an item.
    parent.remove(child)
