"""Arbitrary records, written in each format by other libraries, come back unchanged."""

import csv
import io
import json
import tempfile
from pathlib import Path

import pytest
from formats import save_pascal
from hypothesis import assume, given
from hypothesis import strategies as st

from lyn_tf.data.sources import read

AWKWARD = [
    "None",
    "NA",
    "007",
    "1e5",
    '"',
    '""',
    ",",
    ";",
    "|",
    "\\",
    "'",
    "#1",
    "\t",
    "\n",
    "[",
    " ",
]
LETTERS = st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")
TEXTS = st.lists(st.sampled_from(AWKWARD) | LETTERS, min_size=1, max_size=8).map("".join)
NAMES = st.text("abc01é犬*[]? -_.", max_size=6).map(lambda middle: f"x{middle}.jpg")


def records(forbidden):
    texts = TEXTS.map(lambda text: text.translate(dict.fromkeys(map(ord, forbidden))).strip())
    annotations = st.lists(texts.filter(bool), min_size=1, max_size=3)
    return st.dictionaries(NAMES, annotations, min_size=1, max_size=4)


def pairs(data):
    return [(name, text) for name, texts in data.items() for text in texts]


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def rows(**dialect):
    return lambda data: table([("image", "caption"), *pairs(data)], **dialect)


def cells(show):
    return lambda data: table([("captions", "path"), *((show(t), n) for n, t in data.items())])


def tokens(data):
    assume(not any(text[0] == text[-1] == '"' for _, text in pairs(data)))  # as a spreadsheet's
    return "".join(f"{name}#{i}\t{text}\n" for i, (name, text) in enumerate(pairs(data)))


def bars(data):
    body = [(name, " 0", f" {text}") for name, text in pairs(data)]
    return table([("image_name", " comment_number", " comment"), *body], delimiter="|")


def vqg(data):
    body = [(name, "http://example.org/a.jpg", "---".join(texts)) for name, texts in data.items()]
    return table([("image_id", "image_url", "questions"), *body])


def json_lines(data):
    items = ({"file_name": name, "text": text} for name, text in pairs(data))
    return "\n".join(json.dumps(item, ensure_ascii=False) for item in items)


def coco(data):
    images = [{"id": i, "file_name": name} for i, name in enumerate(data)]
    annotations = [{"image_id": list(data).index(n), "caption": t} for n, t in pairs(data)]
    return json.dumps({"images": images, "annotations": annotations})


def karpathy(data):
    images = [{"filename": n, "sentences": [{"raw": t} for t in ts]} for n, ts in data.items()]
    return json.dumps({"images": images}, indent=1)


# A format's writer, and the characters that it has no way to hold.
FORMATS = {
    "csv": (rows(), ""),
    "semicolons": (rows(delimiter=";", quoting=csv.QUOTE_ALL), ""),
    "tsv": (rows(delimiter="\t"), ""),
    "json in a cell": (cells(json.dumps), ""),
    "python in a cell": (cells(repr), ""),
    "tokens": (tokens, "\n\t"),
    "bars": (bars, ""),
    "vqg": (vqg, "-"),
    "json lines": (json_lines, ""),
    "json object": (json.dumps, ""),
    "coco": (coco, ""),
    "karpathy": (karpathy, ""),
}


def annotations(path):
    return {e.name: list(e.annotations) for e in read(path, need_images=False).examples}


@pytest.mark.parametrize("format", FORMATS)
@given(st.data(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_text_formats(format, draw, encoding):
    writer, forbidden = FORMATS[format]
    data = draw.draw(records(forbidden))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "no-suffix")
        path.write_bytes(writer(data).encode(encoding))
        assert annotations(path) == data


@given(records("\n"))
def test_sidecars(data):
    with tempfile.TemporaryDirectory() as folder:
        for name, texts in data.items():
            Path(folder, name).touch()
            Path(folder, name[:-4] + ".txt").write_bytes("\r\n".join(texts).encode())
        assert annotations(folder) == data


@given(records(""))
def test_pascal(data):
    with tempfile.TemporaryDirectory() as folder:
        save_pascal(Path(folder, "refs.mat"), data)
        assert annotations(Path(folder, "refs.mat")) == data
