import base64

import numpy as np
import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.features import read_features
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read

NAMES = ["c.jpg", "a.jpg", "b.jpg"]
ROWS = np.arange(24, dtype=np.float32).reshape(3, 2, 4)
EXPECTED = dict(zip(NAMES, ROWS.tolist(), strict=True))


@pytest.fixture
def vectors(write):
    def vectors(path, names=NAMES):
        source = write("t.json", {"data": [{"image": name, "text": "x"} for name in names]})
        dataset = read(source, Reading(features=str(path)))
        return {example.name: example.features().tolist() for example in dataset.examples}

    return vectors


def test_unnamed_rows_follow_the_order_of_first_mention(tmp_path, vectors):
    np.save(tmp_path / "f.npy", ROWS.astype(np.float16))
    assert vectors(tmp_path / "f.npy", [*NAMES, "c.jpg"]) == EXPECTED
    loaders = read_features(tmp_path / "f.npy")
    assert list(loaders) == ["0", "1", "2"]
    assert loaders["1"]().dtype == np.float32


@pytest.mark.parametrize("names", [NAMES[:2], ["2", "0", "1"]])
def test_unnamed_rows_are_refused_when_in_doubt(tmp_path, vectors, names):
    np.save(tmp_path / "f.npy", ROWS)
    with pytest.raises(LynError, match=r"which row is which.*f\.names\.txt"):
        vectors(tmp_path / "f.npy", names)


def test_a_file_of_names_settles_the_order(tmp_path, write, vectors):
    np.save(tmp_path / "f.npy", ROWS[::-1])
    write("f.names.txt", "b\r\nphotos\\a.jpg\r\nc.jpg\r\n")
    assert vectors(tmp_path / "f.npy") == EXPECTED


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "arrays",
    [
        dict(zip(NAMES[::-1], ROWS[::-1], strict=True)),
        {"features": np.asfortranarray(ROWS[::-1]), "names": NAMES[::-1]},
        {"arr_0": ROWS},
    ],
)
def test_npz(tmp_path, vectors, save, arrays):
    save(tmp_path / "f.npz", **arrays)
    assert vectors(tmp_path / "f.npz") == EXPECTED


def test_part_of_a_name_does_not_match_another_picture(tmp_path, vectors):
    np.savez(tmp_path / "f.npz", **{"dogs/1.jpg": ROWS[0], "2.jpg": ROWS[1], "3.jpg": ROWS[2]})
    assert list(vectors(tmp_path / "f.npz", ["cats/1.jpg", "2.jpg", "3.jpg"])) == ["2.jpg", "3.jpg"]


def test_bottom_up_lines_match_coco_ids_and_vary_in_regions(write):
    arrays = {7: ROWS[0], 8: ROWS[1:].reshape(4, 4)}
    lines = [
        b"%d\t640\t480\t%d\tAAAA\t%s\r\n" % (number, len(array), base64.b64encode(array.tobytes()))
        for number, array in arrays.items()
    ]
    images = [{"id": number, "file_name": f"COCO_{number}.jpg"} for number in arrays]
    texts = [{"image_id": number, "caption": "x"} for number in arrays]
    source = write("c.json", {"images": images, "annotations": texts}).parent
    dataset = read(source, Reading(features=str(write("f.tsv", b"".join(lines)))))
    assert [e.features().tolist() for e in dataset.examples] == [
        a.tolist() for a in arrays.values()
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.array([{}]), "b": np.ones(2)}, "Python objects"),
        ({"a": np.ones(2), "b": np.ones(3)}, "only the number of regions may vary"),
        ({"a": np.ones((3, 7, 7, 2))}, r"\[width\] or \[regions, width\]"),
        ({"a": np.ones(2, complex)}, "complex"),
        ({"a": np.array([1, np.nan])}, "NaN"),
        ({"x": np.ones((2, 2)), "names": ["a"]}, "2 rows have 1 names"),
        ({"x": np.ones((2, 2)), "names": ["a", "a"]}, "comes twice"),
        ({}, "holds no features"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(LynError, match=message):
        [load() for load in read_features(tmp_path / "f.npz").values()]


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_a_file_that_is_cut_short_is_refused(tmp_path, write, save):
    with (tmp_path / "whole").open("wb") as file:
        save(file, ROWS)
    with pytest.raises(LynError, match="cannot read the features"):
        read_features(write("cut", (tmp_path / "whole").read_bytes()[:-30]))


def test_other_text_is_refused(write):
    with pytest.raises(LynError, match=r"line 1: not \.npy"):
        read_features(write("f.csv", "a.jpg,0.1,0.2\n"))
