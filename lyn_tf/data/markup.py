"""Parses XML from other people's programs, which never needs entities of its own."""

from functools import cache
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Unrecognised


def checked_xml(data: bytes, place: object) -> bytes:
    """Refuses entities, by which a small file expands without end. Cuts off blank padding."""
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise LynError(
            f"{place} declares XML entities, which can expand to gigabytes and are not read; "
            "remove its DOCTYPE, or the file"
        )
    return data if b"\0" in data[:4] else data.strip(b"\0 \t\r\n")  # UTF-16 has zero bytes


def parse_xml(data: bytes, place: object) -> Any:
    """The root element. Raises Unrecognised, with the bare cause, if the XML is damaged."""
    from lxml import etree

    try:
        return etree.fromstring(checked_xml(data, place), _parser())
    except etree.XMLSyntaxError as error:
        raise Unrecognised(error.msg) from None


def read_xml(path: Path) -> Any:
    try:
        return parse_xml(path.read_bytes(), path)
    except Unrecognised as error:
        raise Unrecognised(f"{path}: not valid XML ({error}); export it again") from None


@cache
def _parser() -> Any:
    from lxml import etree

    return etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
