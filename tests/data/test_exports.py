"""What photo services and labelling tools export."""

import pytest
from photographs import packet, shot

from lyn_tf.core.errors import LynError

LONG = "Screenshot_2021-03-04-10-11-12-131_com.example.gallery"


def takeout(title, description="", **more):
    times = {"photoTakenTime": {"timestamp": "1600000000", "formatted": "13 Sept 2020"}}
    return {"title": title, "description": description, **times, **more}


# A picture's file, its record's, and its title where that differs.
TAKEOUT = [
    ("a.jpg", "a.jpg.json"),
    ("a(1).jpg", "a.jpg(1).json", "a.jpg"),
    ("b.JPG", "b.JPG.supplemental-metadata.json"),
    ("b(2).JPG", "b.JPG.supplemental-metadata(2).json", "b.JPG"),
    ("c(1).jpg", "c(1).jpg.supplemental-metadata.json"),
    ("d.png", "d.json", "d"),
    ("it_s.jpg", "it_s.jpg.json", "it's.jpg"),
    ("PXL_20230405_101112131.PORTRAIT.jpg", "PXL_20230405_101112131.PORTRAIT.jpg.supplement.json"),
    (f"{'e' * 41}.jpg", f"{'e' * 41}.jpg..json"),
    (f"{'f' * 43}1.jpg", f"{'f' * 43}1.j.json"),
    (f"{'g' * 46}1.jpg", f"{'g' * 46}(1).json"),
    (f"{'g' * 46}2.jpg", f"{'g' * 46}.json"),
    (f"{LONG[:47]}.jpg", f"{LONG[:46]}.json", f"{LONG}.jpg"),
    (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json", f"{LONG}.jpg"),
]


@pytest.mark.parametrize("album", ["", "Takeout/Google Photos/Trip/"])
def test_takeouts_cut_and_numbered_names(write, pictures, labels, album):
    expected = {f"{album}a-edited.jpg": ["Picture 0."]}
    pictures(*expected)
    for number, (picture, record, *title) in enumerate(TAKEOUT):
        pictures(album + picture)
        write(album + record, takeout(*title or [picture], f"Picture {number}."))
        expected[album + picture] = [f"Picture {number}."]
    write(f"{album}a.mp4.json", takeout("a.mp4", "A film."))
    write(f"{album}gone.jpg.json", takeout("gone.jpg", "Nothing."))
    write(f"{album}metadata.json", {"title": "Trip", "description": "An album."})
    write("shared_album_comments.json", [{"text": "Nice", "creationTime": {"timestamp": "1"}}] * 2)
    assert labels() == expected
    assert [item.place[-13:] for item in labels.dataset.skipped] == ["gone.jpg.json"]


def test_takeout_is_read_with_the_rest_of_the_library(write, labels):
    for name in "abcd":
        write(f"{name}.jpg", shot("From inside.", xmp=packet(dc_subject=["owl"]).encode()))
    write("a.jpg.json", takeout("a.jpg", people=[{"name": "Jane Doe"}]))
    write("b.jpg.json", takeout("b.jpg", "From Google."))
    write("c.jpg.json", takeout("c.jpg", "From Google."))
    write("c.jpg.xmp", packet(dc_description="From XMP."))
    write("d.jpg.json", takeout("d.jpg", "Deleted.", trashed=True))
    write("e.jpg.json", '{"photoTakenTime": {')
    assert list(labels().values()) == [["From inside."], ["From Google."], ["From XMP."]]
    assert [item.reason for item in labels.dataset.skipped] == ["not valid JSON"]
    assert list(labels(task="tags").values()) == [["owl"]] * 3
    assert labels.dataset.people == ("Jane Doe",) and "as deleted: 1" in labels.notes


@pytest.mark.parametrize(
    "fields",
    [
        {"XMP:Subject": ["owl", 2021], "XMP:Description": "An owl."},
        {"Keywords": "owl,2021", "Caption-Abstract": "An owl.", "ImageDescription": "hdr"},
        {"XMP": {"TagsList": ["owl", "2021"]}, "EXIF": {"ImageDescription": "An owl."}},
    ],
)
def test_exiftools_json_beside_each_picture(write, pictures, labels, fields):
    pictures("a.jpg", "2021/b.heic", "c.jpg")
    write("a.jpg.json", [{"SourceFile": "/elsewhere/x.jpg", **fields}])
    write("2021/b.json", [{"ExifTool:ExifToolVersion": 12.5, **fields}])
    write("film.mov.json", [{"SourceFile": "film.mov", **fields}])
    write("c.jpg.json", "")
    assert labels(task="tags") == {name: ["owl", "2021"] for name in ("a.jpg", "2021/b.heic")}
    assert labels() == {name: ["An owl."] for name in ("a.jpg", "2021/b.heic")}


@pytest.mark.parametrize(
    ("classes", "first", "second"),
    [
        (["fox", "owl"], 1, [0, 1]),
        (["fox", "owl"], 1.0, ["0", "owl"]),
        (None, "owl", ["fox", "owl"]),
        (
            ["fox", "owl"],
            {"label": 1, "confidence": None, "attributes": {}},
            [{"label": n, "confidence": c} for n, c in ((0, 0.9), (1, 1), ("elk", 0.1))],
        ),
    ],
)
def test_fiftyones_labels(write, pictures, labels, classes, first, second):
    pictures("data/a.1.jpg", "data/more/b.png", "data/c.jpg")
    targets = {"a.1": first, "more/b": second, "c": None}
    write("labels.json", {"classes": classes, "labels": targets})
    assert labels() == labels("labels.json") == {"a.1.jpg": ["owl"], "more/b.png": ["fox", "owl"]}
    assert labels.dataset.task == "tags" and len(labels.dataset.unlabelled) == 1
    write("labels.json", {"classes": ["fox"], "labels": {"c": 1}})
    with pytest.raises(LynError, match=r"labels\.json, 'c': the class 1 is not among"):
        labels()


@pytest.mark.parametrize("line", ["a.jpg#zhc#{}\t{}", "a.jpg#pt-BR#{} {}", "a#enc#{} {}"])
def test_a_token_file_with_a_language_mark(write, pictures, labels, line):
    pictures("a.jpg")
    write("t.txt", "\n".join(line.format(*pair) for pair in enumerate(["一只 猫", "Owl #1"])))
    assert list(labels("t.txt").values()) == [["一只 猫", "Owl #1"]]
    assert labels.dataset.examples[0].image.name == "a.jpg"


def test_a_flag_keeps_what_cvat_calls_auto(write, pictures, labels):
    pictures("a.jpg")
    marks = '<tag label="owl" source="auto"/><tag label="barn" source="manual"/>'
    write("annotations.xml", f'<annotations><image name="a.jpg">{marks}</image></annotations>')
    assert labels(task="tags") == {"a.jpg": ["barn"]} and "--keep-auto" in labels.notes
    assert labels(task="tags", keep_auto=True) == {"a.jpg": ["owl", "barn"]}
