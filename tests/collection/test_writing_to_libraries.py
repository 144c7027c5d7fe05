"""After writing back, a library reads as it did, and with the new labels. Undo restores it."""

import dataclasses
import json
import shutil

import pytest
from collection.albums import Album, picture, snapshot
from photographs import dng, packet, saved, with_iptc
from PIL import Image

from lyn_tf.collection.collection import Collection
from lyn_tf.collection.location import Location
from lyn_tf.data import sources

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="no ExifTool")


class Library(Album):
    """An album that is read as `lyn` reads a folder."""

    def open(self, targets=None):
        dataset = sources.read(self.folder, self.reading)
        place = Location(self / ".lyn", self.folder)
        collection = Collection(dataset, self.reading, place, self.cache)
        collection.survey(targets and targets.finder_of_existing(dataset))
        self.notes = " ".join(collection.take_notes() + collection.summary())
        return collection

    def labels(self, task="tags"):
        dataset = sources.read(self.folder, dataclasses.replace(self.reading, task=task))
        return {example.name: sorted(example.annotations) for example in dataset.examples}


def library(root, files, task="tags"):
    made = Library(root, task, ())
    for name, content in files.items():
        (made / name).parent.mkdir(parents=True, exist_ok=True)
        (made / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return made


def raw(seed, *tags):
    return dng(picture(seed, (96, 64)), xmp=packet(dc_subject=[*tags]))


def test_raw_files_get_sidecars_that_hide_nothing(tmp_path):
    files = {"a.dng": raw(1, "owl"), "b.dng": raw(2, "fox"), "b.jpg": saved(picture(2))}
    files |= {"b.xmp": packet(dc_description="A fox."), "@eaDir/b.jpg/M.jpg": saved(picture(2))}
    album = library(tmp_path, files)
    before = snapshot(album.folder)
    album.say("a.dng", "barn"), album.say("b.jpg", "snow")
    album.apply("xmp")
    assert album.labels() == {"a.dng": ["barn", "owl"], "b.jpg": ["fox", "snow"]}
    assert list(map(str, snapshot(album.folder).keys() - before)) == ["a.xmp"]
    album.undo()
    assert snapshot(album.folder) == before


def test_nothing_is_written_inside_a_raw_file(tmp_path):
    album = library(tmp_path, {"a.dng": raw(1, "owl")})
    album.say("a.dng", "barn")
    plan = album.plan("embedded")
    assert not plan.changes and "raw files are never changed" in plan.skipped[0].reason


def test_answers_on_a_raw_file_hold_for_the_jpeg_that_is_made_of_it(tmp_path):
    album = library(tmp_path, {"a.dng": raw(1, "owl")})
    album.say("a.dng", "barn")
    picture(1, (192, 128)).save(album / "a.jpg")
    assert album.answers("a.jpg") == {"barn": True}


@pytest.mark.parametrize("kind", ["xmp", pytest.param("embedded", marks=needs_exiftool)])
def test_joined_keywords_stay_apart_and_a_tag_with_a_comma_whole(tmp_path, kind):
    files = {"a.jpg": with_iptc(saved(picture(1)), (25, b"owl,barn")), "c.jpg": saved(picture(3))}
    files["b.jpg"] = saved(picture(2), xmp=packet(dc_subject=["owl; barn"]).encode())
    if kind == "xmp":
        files["c.xmp"] = packet(dc_subject=["owl, barn"])
    album = library(tmp_path, files)
    names = list(album.labels())
    for name in names:
        album.say(name, "salt, pepper", "owl")
    album.apply(kind)
    assert album.labels() == {name: ["barn", "owl", "salt, pepper"] for name in names}


def test_a_new_sidecar_keeps_takeouts_description(tmp_path):
    record = {"title": "a.jpg", "description": "From Google.", "photoTakenTime": {}}
    inside = packet(dc_subject=["owl"], dc_description="From inside.").encode()
    files = {"a.jpg": saved(picture(1), xmp=inside), "a.jpg.suppl.json": json.dumps(record)}
    album = library(tmp_path, files)
    before = snapshot(album.folder)
    album.say("a.jpg", "barn")
    album.apply("xmp")
    assert album.labels("caption") == {"a.jpg": ["From Google."]}
    album.undo()
    assert snapshot(album.folder) == before

    album = Library(tmp_path, "caption", ())
    album.say("a.jpg", "Ours.")
    assert "to replace 'From Google.', reject that" in album.apply("xmp")
    album.say("a.jpg", "From Google.", yes=False)
    album.apply("xmp")
    assert album.labels("caption") == {"a.jpg": ["Ours."]}


def test_a_cameras_motto_gives_way_to_a_caption(tmp_path):
    (exif := Image.Exif()).update({0x010E: "Life is colour", 0x010F: "Acme"})
    files = {f"{number}.jpg": saved(picture(number), exif=exif) for number in range(5)}
    files |= {"own.jpg": saved(picture(9)), "own.xmp": packet(dc_description="A fox.")}
    album = library(tmp_path, files, "caption")
    album.say("0.jpg", "An owl.")
    assert not album.apply("xmp")
    assert album.labels("caption") == {"0.jpg": ["An owl."], "own.jpg": ["A fox."]}
