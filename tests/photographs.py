"""Files as cameras and photo managers make them, built byte by byte."""

import hashlib
import io
import struct
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lyn": "urn:lyn-tf:xmp:1.0/",
}


def packet(**fields):
    """`dc_subject=[...]` is a bag, and a text is an alternative with a translation before it."""
    parts = []
    for key, value in fields.items():
        name = key.replace("_", ":")
        if isinstance(value, list):
            body = f"<rdf:Bag>{''.join(f'<rdf:li>{escape(v)}</rdf:li>' for v in value)}</rdf:Bag>"
        elif key == "dc_description":
            body = (
                '<rdf:Alt><rdf:li xml:lang="de">Anders</rdf:li>'
                f'<rdf:li xml:lang="x-default">{value}</rdf:li></rdf:Alt>'
            )
        else:
            body = value
        parts.append(f'<rdf:Description rdf:about=""><{name}>{body}</{name}></rdf:Description>')
    spaces = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in SPACES.items())
    rdf = f"<rdf:RDF {spaces}>{''.join(parts)}</rdf:RDF>"
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'


def with_iptc(jpeg, *records, digest=None):
    """Puts records of IPTC's second group into a Photoshop segment, with a true or false digest."""
    data = b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(text)) + text for n, text in records)
    resources = {0x0404: data}
    if digest is not None:
        resources[0x0425] = hashlib.md5(data if digest else b"earlier").digest()
    block = b"Photoshop 3.0\0" + b"".join(
        struct.pack(">4sHHI", b"8BIM", number, 0, len(body)) + body + b"\0" * (len(body) % 2)
        for number, body in resources.items()
    )
    return jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + jpeg[2:]


def saved(image, format="JPEG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def shot(description=None, make=None, model=None, **options):
    """A JPEG with a camera's EXIF."""
    tags = {0x010E: description, 0x010F: make, 0x0110: model}
    (exif := Image.Exif()).update({tag: text for tag, text in tags.items() if text})
    return saved(Image.new("RGB", (16, 12), "red"), exif=exif, **options)


def tiff(*directories):
    """Each directory is its tags and its pixels. A second one is the first one's SubIFD."""
    file, child = bytearray(8), {}

    def put(data):
        file.extend(data + b"\0" * (len(data) % 2))
        return len(file) - len(data) - len(data) % 2

    for tags, pixels in reversed(directories):
        entries = b""
        tags = tags | child | {273: [put(pixels)], 278: tags[257], 279: [len(pixels)]}
        for tag, value in sorted(tags.items()):
            if isinstance(value, list):
                kind, code = (4, "I") if tag in (254, 273, 279, 330) else (3, "H")
                data = struct.pack(f"<{len(value)}{code}", *value)
            else:
                kind, data = (2, value.encode()) if isinstance(value, str) else (1, value)
            field = data if len(data) <= 4 else struct.pack("<I", put(data))
            entries += struct.pack("<HHI4s", tag, kind, len(value), field)
        child = {330: [put(struct.pack("<H", len(tags)) + entries + bytes(4))]}
    return struct.pack("<2sHI", b"II", 42, child[330][0]) + bytes(file[8:])


def dng(preview, orientation=1, xmp=""):
    """A raw file whose sensor saw only green, whatever its preview shows."""
    main = {254: [1], 256: [preview.width], 257: [preview.height], 258: [8] * 3, 259: [7]}
    main |= {262: [6], 271: "Acme\0", 272: "One\0", 274: [orientation], 277: [3]}
    main |= {50706: bytes([1, 4, 0, 0])} | ({700: xmp.encode()} if xmp else {})
    sensor = {254: [0], 256: [96], 257: [64], 258: [16], 259: [1], 262: [32803], 277: [1]}
    sensor |= {33421: [2, 2], 33422: bytes([0, 1, 1, 2])}
    mosaic = np.tile(np.array([[0, 40000], [40000, 0]], "<u2"), (32, 48))
    return tiff((main, saved(preview, quality=95)), (sensor, mosaic.tobytes()))


def profile(primaries, power):
    """An ICC profile with these columns of XYZ and this gamma, as a table."""

    def fixed(values):
        return np.round(np.array(values) * 65536).astype(">i4").tobytes()

    curve = np.round(np.linspace(0, 1, 1024) ** power * 65535).astype(">u2").tobytes()
    white = fixed([0.9642, 1, 0.8249])
    tags = {b"wtpt": b"XYZ " + bytes(4) + white}
    for name, column in zip((b"r", b"g", b"b"), np.transpose(primaries), strict=True):
        tags[name + b"XYZ"] = b"XYZ " + bytes(4) + fixed(column)
        tags[name + b"TRC"] = b"curv" + struct.pack(">II", 0, 1024) + curve
    table, body = b"", b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(data))
        body += data
    head = bytes(4) + b"\2\x10\0\0mntrRGB XYZ " + bytes(12) + b"acsp" + bytes(28) + white
    rest = head + bytes(48) + struct.pack(">I", len(tags)) + table + body
    return struct.pack(">I", len(rest) + 4) + rest
