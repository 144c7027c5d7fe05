"""ExifTool is the independent reader of what is written."""

import shutil
from pathlib import Path

import pytest
from collection.albums import AWKWARD, Album, exiftool, snapshot
from hypothesis import given, settings
from hypothesis import strategies as st

from lyn_tf.data import sources

SUBJECT, LIGHTROOM = "XMP-dc:Subject", "XMP-lr:HierarchicalSubject"
DIGIKAM, MACHINE = "XMP-digiKam:TagsList", "XMP-lyn:MachineTags"
DESCRIPTION, MACHINE_DESCRIPTION = "XMP-dc:Description", "XMP-lyn:MachineDescription"

# Written by hand in the manner of photo editors: attributes, structures, languages, a comment.
EDITED = """<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:darktable="http://darktable.sf.net/" xmlns:own="http://example.com/own/"
    xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"
    xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#"
    xmp:Rating="4" own:Note="two&#xA;lines &amp; é">
   <!-- a remark -->
   <darktable:history><rdf:Seq>
    <rdf:li darktable:num="0" darktable:operation="exposure" darktable:params="gz11eJxjYAAC"/>
    <rdf:li darktable:num="1" darktable:operation="crop" darktable:params="00ff"/>
   </rdf:Seq></darktable:history>
   <mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:RegionList><rdf:Bag><rdf:li>
    <rdf:Description mwg-rs:Name="Face 1"><mwg-rs:Area stArea:x="0.5"/></rdf:Description>
   </rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>
  </rdf:Description>
  <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lightroom="http://ns.adobe.com/lightroom/1.0/">
   <dc:description><rdf:Alt><rdf:li xml:lang="x-default">My own words</rdf:li>
    <rdf:li xml:lang="de">Meine Worte</rdf:li></rdf:Alt></dc:description>
   <dc:subject><rdf:Bag><rdf:li>zoo</rdf:li><rdf:li>Dog</rdf:li><rdf:li>Animals</rdf:li>
    <rdf:li>alley</rdf:li></rdf:Bag></dc:subject>
   <lightroom:hierarchicalSubject><rdf:Bag><rdf:li>zoo</rdf:li><rdf:li>Animals|Dog</rdf:li>
    </rdf:Bag></lightroom:hierarchicalSubject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def described(text):
    return {DESCRIPTION: text, "XMP-tiff:ImageDescription": text}


def without(found, *keys):
    return {key: value for key, value in found.items() if key not in keys}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keywords_join_a_sidecar_and_the_rest_of_it_stays(tmp_path, encoding):
    album = Album(tmp_path, names=["a.jpg", "b.jpg", "b.png"])
    (album / "a.xmp").write_text(EDITED.replace("UTF-8", encoding.removesuffix("-sig")), encoding)
    shutil.copy(album / "a.xmp", tmp_path / "old.xmp")
    album.say("a.jpg", "dog", *AWKWARD)
    album.say("b.jpg", "Animals|Dog", "Places|Rome")
    before = snapshot(album.folder)
    assert album.apply("xmp", machine={"a.jpg": ["sky"]}) == ""

    old, a, b = exiftool(tmp_path / "old.xmp", album / "a.xmp", album / "b.jpg.xmp")
    assert a[SUBJECT] == ["zoo", "Dog", "Animals", "alley", *AWKWARD, "sky"]
    assert a[LIGHTROOM] == ["zoo", "Animals|Dog", *AWKWARD, "sky"] and DIGIKAM not in a
    assert a[MACHINE] == ["sky"]
    keys = (SUBJECT, LIGHTROOM, DIGIKAM, MACHINE)
    assert without(a, *keys) == without(old, *keys) and len(without(a, *keys)) == 6
    assert b"<!-- a remark -->" in (album / "a.xmp").read_bytes()
    assert b == {
        SUBJECT: ["Dog", "Rome"],
        LIGHTROOM: ["Animals|Dog", "Places|Rome"],
        DIGIKAM: ["Animals/Dog", "Places/Rome"],
    }
    assert (album / "b.jpg.xmp").read_text("utf-8").count("<rdf:Bag>") == 2
    album.undo()
    assert snapshot(album.folder) == before


def test_the_machines_tags_follow_later_answers_and_the_users_own_stay(tmp_path):
    album = Album(tmp_path)
    (album / "a.jpg.xmp").write_text(EDITED, "utf-8")
    tags = ["good", "wrong", "barred", "faded", "foreign", "kept", "zoo"]
    album.apply("xmp", machine={"a.jpg": tags})
    album.say("a.jpg", "good")
    album.say("a.jpg", "wrong", "zoo", yes=False)
    album.state("never", "", "Barred")
    again = {"a.jpg": ["wrong", "barred", "kept"]}
    left = album.apply("xmp", machine=again, rated=["good", "faded", "kept"])
    assert "'zoo' was rejected, but stays" in left
    (found,) = exiftool(album / "a.jpg.xmp")
    assert found[MACHINE] == ["foreign", "kept"]
    assert found[LIGHTROOM] == ["zoo", "Animals|Dog", "good", "foreign", "kept"]
    assert found[SUBJECT][4:] == ["good", "foreign", "kept"]


def test_a_description_replaces_only_the_machines_or_a_rejected_one(tmp_path):
    album = Album(tmp_path, "caption", ["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
    for name in "ad":
        (album / f"{name}.xmp").write_text(EDITED, "utf-8")
    album.say("a.jpg", "A new one")
    left = album.apply("xmp", machine={f"{name}.jpg": ["A guess", "Worse"] for name in "bcd"})
    assert left.count("its description stays") == 1
    assert (album / "a.xmp").read_text("utf-8") == (album / "d.xmp").read_text("utf-8") == EDITED
    shutil.copy(album / "b.xmp", tmp_path / "guessed.xmp")

    album.say("a.jpg", "My own words", yes=False)
    album.say("b.jpg", "An older one", " ".join(AWKWARD))
    album.say("c.jpg", "A guess")
    assert "'An older one', accepted earlier, is left out" in album.apply("xmp")
    names = ["a.xmp", "b.xmp", "c.xmp", "d.xmp"]
    guessed, a, b, c, d = exiftool(tmp_path / "guessed.xmp", *(album / name for name in names))
    assert guessed == described("A guess") | {MACHINE_DESCRIPTION: "A guess"}
    assert a == d | described("A new one") and a[f"{DESCRIPTION}-de"] == "Meine Worte"
    assert (b, c) == (described(" ".join(AWKWARD)), described("A guess"))


def test_a_new_sidecar_hides_nothing_of_the_xmp_inside_its_picture(tmp_path):
    album = Album(tmp_path, names=[])
    album.add("a.jpg", xmp=EDITED.encode())
    picture = (album / "a.jpg").read_bytes()
    album.say("a.jpg", "sky")
    album.apply("xmp")
    inside, beside = exiftool(album / "a.jpg", album / "a.jpg.xmp")
    assert beside[SUBJECT] == [*inside[SUBJECT], "sky"]
    assert beside[DIGIKAM] == ["Animals/Dog", "zoo", "alley", "sky"]
    assert without(beside, SUBJECT, LIGHTROOM, DIGIKAM) == without(inside, SUBJECT, LIGHTROOM)
    assert (album / "a.jpg").read_bytes() == picture


@pytest.mark.parametrize(
    "content",
    [
        EDITED[:900],
        "<html/>",
        "some notes",
        EDITED.replace("?>", '?><!DOCTYPE x [<!ENTITY e "word">]>').replace(">alley<", ">&e;<"),
    ],
)
def test_a_sidecar_that_cannot_be_kept_whole_is_left_and_named(tmp_path, content):
    album = Album(tmp_path)
    (album / "a.xmp").write_text(content, "utf-8")
    album.say("a.jpg", "sky")
    album.say("b.jpg", "sky", "bell\x07", ":|")
    plan = album.plan("xmp")
    assert [change.path.name for change in plan.changes] == ["b.xmp"]
    assert [Path(each.place).name for each in plan.skipped] == ["a.xmp", "b.xmp", "b.xmp"]
    assert [label.text for label in plan.changes[0].outcome.added] == ["sky"]


def test_an_accepted_tag_is_written_though_it_ends_a_hierarchy_of_the_machines(tmp_path):
    album = Album(tmp_path, names=["a.jpg"])
    album.apply("xmp", machine={"a.jpg": ["Pets|Dog"]})
    album.say("a.jpg", "Dog")
    album.apply("xmp")
    assert sources.read(album.folder, album.reading).examples[0].annotations == ("Dog",)


TAGS = st.lists(
    st.sampled_from(["Dog", "Pets|Dog", "Pets|Cat", "AC/DC", "sky", "=a", "b, c"]), unique=True
)


@settings(max_examples=20)
@given(accepted=TAGS, suggested=TAGS)
def test_the_machines_tags_are_not_read_as_the_users_and_leave_without_a_trace(
    tmp_path_factory, accepted, suggested
):
    def read():
        return set(sources.read(album.folder, album.reading).examples[0].annotations)

    album = Album(tmp_path_factory.mktemp("album"), names=["a.jpg"])
    album.say("a.jpg", "first", *accepted)
    album.apply("xmp")
    assert read() == {"first", *accepted}
    before = (album / "a.jpg.xmp").read_bytes()
    album.apply("xmp", machine={"a.jpg": suggested})
    assert read() == {"first", *accepted}
    album.apply("xmp", machine={"a.jpg": []}, rated=suggested)
    assert b"".join((album / "a.jpg.xmp").read_bytes().split()) == b"".join(before.split())
