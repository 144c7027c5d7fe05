import inspect
import sys
import types
from typing import get_args

import pytest

from lyn_tf.data import readers
from lyn_tf.data.listing import Listing
from lyn_tf.data.readers import READERS, Form, Reader
from lyn_tf.data.reading import Reading


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.function)
def test_every_row_names_a_function_of_the_one_signature(reader):
    function = getattr(reader.module, reader.function.partition(".")[2])
    _, _, reading = inspect.signature(function).parameters.values()
    assert reading.annotation is Reading
    assert reader.form in get_args(Form)
    assert (reader.form == "folder") or not (reader.labels_from or reader.only_if_asked)


def test_a_format_is_one_module_and_one_row_whose_place_decides(
    monkeypatch, write, pictures, labels
):
    def read(document, path, reading):
        if "mine" not in document:
            return None
        listing = Listing("mine")
        listing.add("a.jpg", [document["mine"]], str(path))
        return listing

    monkeypatch.setitem(sys.modules, f"{readers.__name__}.mine", types.SimpleNamespace(read=read))
    row = Reader("JSON", "mine.read", "tags")
    pictures("a.jpg")
    write("both.json", {"image": "a.jpg", "caption": "A kite.", "mine": "kite"})
    write("plain.json", {"image": "a.jpg", "caption": "A boat."})

    monkeypatch.setattr(readers, "READERS", (*READERS, row))
    assert labels("both.json") == {"a.jpg": ["A kite."]}
    monkeypatch.setattr(readers, "READERS", (row, *READERS))
    assert labels("both.json") == {"a.jpg": ["kite"]} and labels.dataset.task == "tags"
    assert labels("plain.json") == {"a.jpg": ["A boat."]}
