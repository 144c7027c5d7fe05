"""Which files of a library are its pictures, and which of their texts are labels."""

import os
import zlib

import pytest
from photographs import dng, packet, saved, shot, with_iptc
from PIL import Image

from lyn_tf.app.cli import main
from lyn_tf.data.images import find_images

RED = Image.new("RGB", (96, 64), "red")


@pytest.mark.parametrize(
    "folder",
    [
        "owls/@eaDir/x.jpg",
        "$RECYCLE.BIN/S-1-5",
        "@Recently-Snapshot/owls",
        "Catalog Previews.lrdata/0",
        "owls/.dtrash/files",
        "owls/Thumbnails",
        "CaptureOne/Cache/Proxies",
        "Ours.photoslibrary/resources/derivatives",
        "Google Photos/Bin",
    ],
)
def test_thumbnails_and_bins_are_left_out_and_counted(pictures, labels, folder):
    pictures("owls/a.jpg", "trash/b.jpg", "thumbs/c.jpg", f"{folder}/x.jpg")
    assert sorted(labels(task="tags").values()) == [["owls"], ["thumbs"], ["trash"]]
    assert "deleted files that are left out: 1," in labels.notes and not labels.dataset.unlabelled


def test_exiftools_table_of_a_nas_has_no_thumbnails(write, pictures, labels):
    pictures("a.jpg", "@eaDir/a.jpg/THUMB.jpg")
    write("t.csv", "SourceFile,Subject\n./a.jpg,owl\n./@eaDir/a.jpg/THUMB.jpg,owl\n")
    assert labels("t.csv", task="tags") == {"a.jpg": ["owl"]}


def test_names_have_slashes_where_the_system_has_backslashes(monkeypatch, pictures, labels):
    pictures("train/cats/a.jpg", "train/dogs/b.jpg", "test/cats/c.jpg")
    walk = os.walk

    def as_on_windows(top, **options):
        for parent, *names in walk(top, **options):
            yield top + parent[len(top) :].replace("/", "\\"), *names

    with monkeypatch.context() as patch:
        patch.setattr(os, "walk", as_on_windows)
        patch.setattr(os, "sep", "\\")
        found = labels(task="tags")
    assert found["train/dogs/b.jpg"] == ["dogs"] and len(labels.dataset.split("test")) == 1


def test_a_raw_file_and_its_jpeg_are_one_picture(tmp_path, write, pictures, labels):
    pictures("a.NEF", "a.jpg", "c.cr2")
    write("a.NEF.xmp", packet(dc_subject=["owl"]))
    write("a.jpg.xmp", packet(dc_subject=["barn"]))
    write("a_01.NEF.xmp", packet(dc_subject=["sepia"]))
    write("b.dng", dng(RED, xmp=packet(dc_subject=["fox"], dc_description="A fox.")))
    write("b.JPG", shot(xmp=packet(dc_subject=["snow"]).encode()))
    write("c.xmp", packet(dc_subject=["hare"]))
    write("d.dng", dng(RED, xmp=packet(dc_subject=["old"])))
    write("d.jpg", shot(xmp=packet(dc_subject=["kept"]).encode()))
    write("d.xmp", packet(dc_subject=["new"]))
    assert {name: sorted(tags) for name, tags in labels(task="tags").items()} == {
        "a.jpg": ["barn", "owl", "sepia"],
        "b.JPG": ["fox", "snow"],
        "c.cr2": ["hare"],
        "d.jpg": ["kept", "new"],
    }
    assert not labels.dataset.skipped and not labels.dataset.unlabelled
    assert labels() == {"b.JPG": ["A fox."]}
    assert [path.name for path in find_images(tmp_path)] == ["a.jpg", "b.JPG", "c.cr2", "d.jpg"]


def test_a_table_may_name_either_file_of_a_pair(write, pictures, labels):
    pictures("a.arw", "a.jpg", "b.arw", "b.jpg", "c.arw", "c.jpg", "d.arw", "e.arw", "e.jpg")
    write("t.csv", "image,tag\na.arw,owl\na.jpg,barn\nb.arw,fox\nc,hare\nd.arw,elk\n")
    expected = {"a.jpg": ["barn", "owl"], "b.jpg": ["fox"], "c": ["hare"], "d.arw": ["elk"]}
    assert labels(task="tags") == expected
    assert [e.image.name for e in labels.dataset.examples] == ["a.jpg", "b.jpg", "c.jpg", "d.arw"]
    assert [example.name for example in labels.dataset.unlabelled] == ["e.jpg"]


LONG = "the long walk from the northern harbour to the old lighthouse at dawn"


@pytest.mark.parametrize(
    ("keyword", "copy"),
    [
        ("Łódź", b"?\xf3d?"),
        ("Łódź", "Łódź".encode("cp1250")),
        ("Plzeň", b"Plzen"),
        ("море", "море".encode("cp1251")),
        ("Möwe", "Möwe".encode("mac-roman")),
        ("Möwe", "Möwe".encode().decode("latin-1").encode()),
        ("猫", b"???"),
        (LONG, LONG[:64].encode()),
    ],
)
def test_a_spoiled_copy_in_iptc_is_no_second_tag(write, labels, keyword, copy):
    jpeg = shot(xmp=packet(dc_subject=[keyword]).encode())
    write("a.jpg", with_iptc(jpeg, (25, copy), (25, b"pier")))
    assert labels(task="tags", any_labels=True) == {"a.jpg": [keyword, "pier"]}


def test_the_digest_says_whether_iptc_is_newer(write, labels):
    jpeg = shot(xmp=packet(dc_subject=["owl"], dc_description="An owl.").encode())
    for name, digest in (("kept.jpg", True), ("changed.jpg", False)):
        write(name, with_iptc(jpeg, (25, b"hawk"), (120, b"A hawk."), digest=digest))
    assert labels(task="tags") == {"kept.jpg": ["owl"], "changed.jpg": ["owl", "hawk"]}
    assert labels() == {"kept.jpg": ["An owl."], "changed.jpg": ["A hawk."]}


@pytest.mark.parametrize(
    ("entry", "tags"),
    [
        ("owl,barn owl", ["owl", "barn owl"]),
        ("owl, barn", ["owl", "barn"]),
        ("Owl, Barn, Night", ["Owl", "Barn", "Night"]),
        ("Rome, Italy; owl;", ["Rome, Italy", "owl"]),
        ("猫，狗", ["猫", "狗"]),
        *((one, [one]) for one in ("Doe, Jane", "1,000 steps", "wink ;)", "crime, law and order")),
    ],
)
def test_joined_keywords_are_split(write, labels, entry, tags):
    write("iptc.jpg", with_iptc(shot(), (25, entry.encode())))
    write("xmp.jpg", shot(xmp=packet(dc_subject=[entry]).encode()))
    write("meant.jpg", shot())
    write("meant.xmp", packet(dc_subject=[entry], lr_hierarchicalSubject=[entry]))
    assert labels(task="tags") == {"iptc.jpg": tags, "xmp.jpg": tags, "meant.jpg": [entry]}


def test_a_joined_and_cut_copy_in_iptc_adds_nothing(write, labels):
    tags = [f"bird{letter}ling" for letter in "abcdefgh"]
    jpeg = shot(xmp=packet(dc_subject=tags).encode())
    write("a.jpg", with_iptc(jpeg, (25, ",".join(tags).encode()[:64])))
    assert labels(task="tags") == {"a.jpg": tags}


def test_an_emptied_field_hides_what_is_inside(write, labels):
    for name in "ab":
        write(f"{name}.jpg", shot(xmp=packet(dc_subject=["owl"], dc_description="Owls.").encode()))
    write("a.xmp", packet(dc_subject=[], dc_description=""))
    assert (labels(task="tags"), labels()) == ({"b.jpg": ["owl"]}, {"b.jpg": ["Owls."]})


def test_metadata_after_a_pngs_pixels_and_in_a_gif(write, labels):
    def png(kind, data):
        body = f"Raw profile type {kind}\0\0".encode()
        body += zlib.compress(f"\n{kind}\n{len(data):8}\n{data.hex()}\n".encode())
        chunk = len(body).to_bytes(4) + b"zTXt" + body + zlib.crc32(b"zTXt" + body).to_bytes(4)
        return saved(RED, "PNG")[:-12] + chunk + saved(RED, "PNG")[-12:]

    xmp = packet(dc_subject=["owl"]).encode()
    write("a.png", png("xmp", xmp))
    write("b.png", png("iptc", b"\x1c\2\x19\0\3owl"))
    trailer = b"\1" + bytes(range(255, -1, -1)) + b"\0;"
    write("c.gif", saved(RED, "GIF")[:-1] + b"!\xff\x0bXMP DataXMP" + xmp + trailer)
    write("d.png", png("exif", Image.open(write("e.jpg", shot("An owl."))).info["exif"]))
    assert labels(task="tags") == {name: ["owl"] for name in ("a.png", "b.png", "c.gif")}
    assert labels() == {"d.png": ["An owl."], "e.jpg": ["An owl."]}


def test_cameras_texts_are_known_by_their_kind(write, labels):
    for number, text in enumerate(["nightmode", "ACME_X1", "Acme Digital Trail Camera", "ZOOM 9"]):
        write(f"code{number}.jpg", shot(text, "Acme", "Zoom 9"))
    for number in range(5):
        write(f"motto{number}.jpg", shot("Life is colour", "Acme"))
        typed = packet(dc_description="Week in Rome").encode()
        write(f"typed{number}.jpg", shot("Week in Rome", "Acme", xmp=typed))
        write(f"two{number}.jpg", shot("Our wedding", "Acme" if number else "Zenit"))
    write("motto0.xmp", packet(dc_description="Life is colour"))  # a photo manager's copy
    own = ["Paris", "A digital camera", "Anna with her camera", "海边的风筝"]
    for number, text in enumerate(own):
        write(f"own{number}.jpg", shot(text.encode(), "Acme"))
    found = {text for (text,) in labels().values()}
    assert found == {*own, "Week in Rome", "Our wedding"} and "canned text: 9" in labels.notes


def test_the_command_shows_what_each_task_would_read(tmp_path, write, capsys):
    write("a.jpg", shot(xmp=packet(dc_subject=["owl"]).encode()))
    write("b.jpg", shot("hdr"))
    assert main(["data", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "no captions" in said and "--task tags" in said and "owl (1)" in said
    assert main(["data", str(tmp_path), "--json"]) == 2
    assert "1 of 2 images have tags: give --task tags" in capsys.readouterr().err
    write("b.jpg", shot("A barn at night."))
    assert main(["data", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "A barn at night." in said and "keywords too, such as 'owl'" in said
