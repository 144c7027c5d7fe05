"""The three-way merge. ExifTool stands for the other programs, and reads what is written."""

import shutil

import pytest
from collection.albums import AWKWARD, Album, edit, exiftool, run_exiftool, snapshot
from PIL import Image

SUBJECT, LIGHTROOM, DIGIKAM = "XMP-dc:Subject", "XMP-lr:HierarchicalSubject", "XMP-digiKam:TagsList"
DESCRIPTION, TIFF = "XMP-dc:Description", "XMP-tiff:ImageDescription"
FIELDS = (SUBJECT, LIGHTROOM, DIGIKAM)


@pytest.fixture
def album(tmp_path):
    return Album(tmp_path, names=["a.jpg"])


@pytest.fixture
def captions(tmp_path):
    return Album(tmp_path, "caption", ["a.jpg"])


def keywords(path):
    """The keywords in each of the three fields that is there."""
    (found,) = exiftool(path)
    listed = ([x] if isinstance(x := found[name], str) else x for name in FIELDS if name in found)
    return [sorted(filter(None, items)) for items in listed]


def darktable_saves(path, *tags, listed=()):
    """As darktable does: from its own database, with digiKam's field left as it was."""

    def items(texts):
        return "".join(f"<rdf:li>{text}</rdf:li>" for text in texts)

    stale = f"<digiKam:TagsList><rdf:Seq>{items(listed)}</rdf:Seq></digiKam:TagsList>"
    path.write_text(f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:darktable="http://darktable.sf.net/" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
 darktable:xmp_version="5">{stale * bool(listed)}
 <dc:subject><rdf:Bag>{items(tags)}</rdf:Bag></dc:subject>
 <lr:hierarchicalSubject><rdf:Bag>{items(tags)}</rdf:Bag></lr:hierarchicalSubject>
</rdf:Description></rdf:RDF></x:xmpmeta>""")


@pytest.mark.parametrize("field", FIELDS)
def test_a_tag_removed_from_any_one_field_is_a_no_and_leaves_our_copies(album, field):
    album.say("a.jpg", "kite", "sky")
    album.apply("xmp", machine={"a.jpg": ["boat"]})
    edit(album / "a.jpg.xmp", f"-{field}-=kite", f"-{field}-=boat")
    album.apply("xmp", machine={"a.jpg": ["boat"]})
    assert "'kite' was removed" in album.notes and "'boat' was removed" in album.notes
    assert keywords(album / "a.jpg.xmp") == [["sky"]] * 3
    assert album.answers("a.jpg") == {"kite": False, "boat": False, "sky": True}

    edit(album / "a.jpg.xmp", f"-{field}+=kite")
    album.apply("xmp")
    assert keywords(album / "a.jpg.xmp") == [["kite", "sky"]] * 3 and album.answers("a.jpg")["kite"]


def test_an_answer_that_follows_an_edit_wins_over_it(album):
    album.say("a.jpg", "kite", "sky")
    album.apply("xmp")
    page = album.open()
    edit(album / "a.jpg.xmp", "-TagsList-=kite")
    page.record([page.decisions.of(page.examples[0].picture).answers["kite"]])
    album.apply("xmp")
    assert keywords(album / "a.jpg.xmp") == [["kite", "sky"]] * 3


def test_what_we_wrote_is_taken_back_and_what_they_wrote_is_named(album):
    edit(album / "a.jpg", "-XMP:Subject=gull")
    run_exiftool("-Subject=pier", album / "a.xmp")
    key = album.say("a.jpg", "undone")
    album.say("a.jpg", "kite", "Places|Rome")
    album.apply("xmp")
    album.open().decisions.undo(key)
    album.say("a.jpg", "pier", "Places|Rome", "gull", yes=False)
    left = album.apply("xmp")
    assert keywords(album / "a.xmp") == [["kite", "pier"], ["kite"]]
    assert left.count("since lyn did not write it") == 2 and "'gull' was rejected" in left
    assert "'pier' was rejected, but stays in Subject" in left


def test_edits_inside_the_picture_reach_our_sidecar(album):
    edit(album / "a.jpg", "-Subject=cat", "-Subject=wrong", "-Rating=2", "-Title=Old", "-Label=Red")
    edit(album / "a.jpg", "-XMP:Description=A cat.")
    album.say("a.jpg", "harbor")
    album.apply("xmp")
    edit(album / "a.jpg.xmp", "-Title=Typed in the sidecar")
    edit(album / "a.jpg", "-Subject=cat", "-Subject=sunset", "-Rating=5", "-Title=New", "-Label=")
    edit(album / "a.jpg", "-XMP:Description=A black cat.")
    album.apply("xmp")
    (found,) = exiftool(album / "a.jpg.xmp")
    assert keywords(album / "a.jpg.xmp") == [["cat", "harbor", "sunset"]] * 3
    assert (found["XMP-xmp:Rating"], found["XMP-dc:Title"]) == (5, "Typed in the sidecar")
    assert found[DESCRIPTION] == "A black cat." and "XMP-xmp:Label" not in found


def test_emptied_keywords_stay_empty(album):
    edit(album / "a.jpg", "-Subject=old")
    album.apply("xmp", machine={"a.jpg": ["boat"]})
    edit(album / "a.jpg.xmp", *(f"-{name}=" for name in FIELDS))
    album.apply("xmp", machine={"a.jpg": ["boat", "other"]})
    assert keywords(album / "a.jpg.xmp") == []
    album.say("a.jpg", "kite")
    album.apply("xmp")
    assert keywords(album / "a.jpg.xmp") == [["kite"]] * 3


def test_no_field_is_added_that_the_sidecars_owner_does_not_keep_up(album):
    album.add("b.jpg"), album.add("c.jpg"), album.add("d.jpg")
    run_exiftool("-TagsList=gull", album / "a.jpg.xmp")
    darktable_saves(album / "b.jpg.xmp", "cat")
    darktable_saves(album / "c.jpg.xmp", "cat", listed=["cat", "harbor"])
    for name in "abcd":
        album.say(f"{name}.jpg", "harbor")
    album.apply("xmp")
    assert exiftool(album / "a.jpg.xmp") == [{DIGIKAM: ["gull", "harbor"]}]
    assert keywords(album / "b.jpg.xmp") == [["cat", "harbor"]] * 2
    assert keywords(album / "c.jpg.xmp") == [["cat", "harbor"]] * 3
    assert keywords(album / "d.jpg.xmp") == [["harbor"]] * 2


def test_what_darktable_saved_over_is_neither_rejected_nor_written_until_asked(album):
    darktable_saves(sidecar := album / "a.jpg.xmp", "cat", "wrong")
    album.say("a.jpg", "harbor", "boat")
    album.apply("xmp")
    darktable_saves(sidecar, "cat", "sunset")
    plan = album.plan("xmp")
    assert plan.changes == [] and sorted(plan.held) == [("a.jpg", "boat"), ("a.jpg", "harbor")]
    assert album.answers("a.jpg") == {"harbor": True, "boat": True, "wrong": False, "sunset": True}

    album.apply("xmp", restores=True)
    assert keywords(sidecar) == [["boat", "cat", "harbor", "sunset"]] * 2
    darktable_saves(sidecar, "cat", "sunset", "harbor")
    assert album.answers("a.jpg")["boat"] is False and album.plan("xmp").held == []


def test_a_tag_that_darktable_cuts_at_its_comma_is_still_that_tag(album):
    darktable_saves(album / "a.jpg.xmp", "cat")
    album.say("a.jpg", "Rome, Italy")
    album.apply("xmp")
    for more in ([], ["sky"]):
        darktable_saves(album / "a.jpg.xmp", "cat", "Rome", *more)
        assert album.answers("a.jpg") == dict.fromkeys(["Rome, Italy", *more], True)
        assert album.plan("xmp").changes == []


def test_a_deleted_sidecar_is_not_made_again_and_its_return_changes_no_answer(album, tmp_path):
    run_exiftool("-Subject=theirs", album / "a.xmp")
    album.say("a.jpg", "theirs", yes=False)
    album.say("a.jpg", "kite")
    album.apply("xmp")
    shutil.move(album / "a.xmp", tmp_path)
    plan = album.plan("xmp")
    assert (plan.changes, plan.held) == ([], [("a.jpg", "kite")])
    shutil.move(tmp_path / "a.xmp", album.folder)
    assert album.answers("a.jpg") == {"theirs": False, "kite": True}
    assert album.plan("xmp").held == []


def test_a_sidecar_that_was_deleted_as_its_folder_was_renamed_is_not_written_again(album):
    (album / "old").mkdir()
    (album / "a.jpg").rename(album / "old/a.jpg")
    album.say("old/a.jpg", "dog")
    album.apply("xmp")
    (album / "old/a.jpg.xmp").unlink()
    (album / "old").rename(album / "new")
    assert album.plan("xmp").held == [("new/a.jpg", "dog")] and not album.plan("xmp").changes


def test_a_picture_that_moved_without_its_sidecar_gets_a_new_one(album):
    album.say("a.jpg", "kite")
    album.apply("xmp")
    (album / "a.jpg").rename(album / "b.jpg")
    album.apply("xmp")
    assert keywords(album / "b.jpg.xmp") == [["kite"]] * 3


def test_a_sidecar_that_is_damaged_for_a_while_changes_no_answer(album):
    album.say("a.jpg", "kite")
    album.apply("xmp")
    whole = (album / "a.jpg.xmp").read_bytes()
    (album / "a.jpg.xmp").write_bytes(whole[:200])
    album.say("a.jpg", "sky")
    assert "not valid XMP" in album.apply("xmp")
    (album / "a.jpg.xmp").write_bytes(whole)
    album.apply("xmp")
    assert keywords(album / "a.jpg.xmp") == [["kite", "sky"]] * 3


def test_a_new_sidecar_begins_with_the_exif_the_iptc_and_a_shared_sidecar(album):
    album.add("a.png")
    exif = ["-EXIF:Artist=Maker", "-EXIF:Copyright=© Maker", "-EXIF:UserComment=Möwe 犬"]
    iptc = ["-IPTC:Keywords=pier", "-IPTC:City=Köln", "-IPTC:Caption-Abstract=A pier."]
    edit(album / "a.jpg", *exif, *iptc, "-XPKeywords=sea", "-XMP:Rating=1", "-XMP:Title=Inside")
    run_exiftool("-Subject=cat", "-Rating=5", album / "a.xmp")
    shared = (album / "a.xmp").read_bytes()
    album.say("a.jpg", "harbor")
    album.apply("xmp")
    assert keywords(album / "a.jpg.xmp") == [["cat", "harbor", "pier", "sea"]] * 3
    assert (
        exiftool(album / "a.jpg.xmp")[0].items()
        >= {
            "XMP-dc:Creator": ["Maker"],
            "XMP-dc:Rights": "© Maker",
            "XMP-exif:UserComment": "Möwe 犬",
            "XMP-photoshop:City": "Köln",
            DESCRIPTION: "A pier.",
            "XMP-xmp:Rating": 5,
            "XMP-dc:Title": "Inside",
        }.items()
    )
    assert (album / "a.xmp").read_bytes() == shared


def test_a_raw_file_and_its_jpeg_are_one(album):
    (album / "a.CR2").write_bytes(b"raw")
    run_exiftool("-Subject=raw", "-o", album / "other.xmp")
    (album / "other.xmp").rename(album / "a.CR2.xmp")
    album.say("a.jpg", "harbor")
    assert {change.twins for change in album.plan("xmp").changes} == {("a.jpg", "a.CR2")}
    album.apply("xmp")
    assert keywords(album / "a.CR2.xmp") == [["harbor", "raw"]]
    assert keywords(album / "a.jpg.xmp") == [["harbor"]] * 3


def test_the_never_suggest_list_drops_no_accepted_tag(album):
    album.say("a.jpg", "kite")
    album.state("never", "", "kite")
    album.apply("xmp")
    assert keywords(album / "a.jpg.xmp") == [["kite"]] * 3


def test_a_caption_is_corrected_on_the_page_and_then_in_another_program(captions):
    for text in ("A bote.", "A boat."):
        captions.say("a.jpg", text)
        captions.apply("xmp")
        assert exiftool(captions / "a.jpg.xmp") == [{DESCRIPTION: text, TIFF: text}]
    edit(captions / "a.jpg.xmp", f"-{TIFF}=A red boat.")
    captions.apply("xmp")
    assert exiftool(captions / "a.jpg.xmp") == [dict.fromkeys([DESCRIPTION, TIFF], "A red boat.")]
    assert captions.answers("a.jpg") == {"A bote.": True, "A boat.": False, "A red boat.": True}


def test_an_emptied_description_stays_empty(captions):
    captions.say("a.jpg", "An older one.", "A boat.")
    captions.apply("xmp")
    edit(captions / "a.jpg.xmp", f"-{DESCRIPTION}=")
    captions.apply("xmp", machine={"a.jpg": ["A guess."]})
    assert not any(exiftool(captions / "a.jpg.xmp")[0].values())


def test_a_description_that_is_cleared_makes_room_for_the_accepted_one(captions):
    run_exiftool("-Description=Their words.", captions / "a.xmp")
    captions.say("a.jpg", "A boat.")
    assert "its description stays" in captions.apply("xmp")
    edit(captions / "a.xmp", "-Description=", "-Rating=1")
    captions.apply("xmp")
    assert exiftool(captions / "a.xmp")[0][DESCRIPTION] == "A boat."


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
def test_labels_go_inside_a_picture_whose_pixels_and_other_fields_stay(tmp_path, suffix):
    album = Album(tmp_path, names=[name := f"-a %d.{suffix}"])
    edit(album / name, "-XMP:Subject=cat", "-XMP:Rating=4", "-EXIF:Artist=Maker")
    before, pixels = snapshot(album.folder), Image.open(album / name).tobytes()
    album.say(name, "Places|Rome", *AWKWARD)
    album.apply("embedded", machine={name: ["sky"]})
    (found,) = exiftool(album / name, tags=["XMP:all", "Artist"])
    assert found == {
        SUBJECT: ["cat", "Rome", *AWKWARD, "sky"],
        LIGHTROOM: ["cat", "Places|Rome", *AWKWARD, "sky"],
        "XMP-lyn:MachineTags": ["sky"],
        "XMP-xmp:Rating": 4,
        "IFD0:Artist": "Maker",
    }
    assert (
        Image.open(album / name).tobytes() == pixels
        and snapshot(album.folder).keys() == before.keys()
    )
    album.say(name, "sky", *AWKWARD, yes=False)
    album.apply("embedded")
    assert keywords(album / name) == [["Rome", "cat"], ["Places|Rome", "cat"]]
    album.undo(), album.undo()
    assert snapshot(album.folder) == before


def test_iptc_and_exif_are_kept_in_step_inside_a_picture(album, tmp_path):
    old = [f"-{tag}=Old." for tag in ("IPTC:Caption-Abstract", "EXIF:ImageDescription")]
    edit(album / "a.jpg", "-IPTC:Keywords=pier", "-XPKeywords=pier", *old, "-IPTCDigest=new")
    album.say("a.jpg", "kite", "řeka")
    album.apply("embedded")
    captions = Album(tmp_path, "caption", [])
    captions.say("a.jpg", "Old.", yes=False)
    captions.say("a.jpg", "Two\nlines.")
    captions.apply("embedded")
    tags = ["Keywords", "XPKeywords", "Subject", "Caption-Abstract", "*Description", "*IPTCDigest"]
    (found,) = exiftool(album / "a.jpg", tags=tags)
    assert found.pop("File:CurrentIPTCDigest") == found.pop("Photoshop:IPTCDigest")
    assert found == {
        "IPTC:Keywords": ["pier", "kite"],
        "IFD0:XPKeywords": "pier;kite;řeka",
        SUBJECT: ["pier", "kite", "řeka"],
        **dict.fromkeys(
            ["IPTC:Caption-Abstract", "IFD0:ImageDescription", DESCRIPTION], "Two\nlines."
        ),
    }


def test_a_picture_that_cannot_take_labels_is_named_and_stays(album):
    album.add("b.bmp"), album.add("c.gif")
    for name in ("a.jpg", "b.bmp", "c.gif"):
        album.say(name, "kite")
    before = snapshot(album.folder)
    plan = album.write(album.plan("embedded"), "embedded")
    assert [each.place[-5:] for each in plan.skipped] == ["b.bmp"]
    changed = {str(path) for path, now in snapshot(album.folder).items() if now != before[path]}
    assert changed == {"a.jpg", "c.gif"}


def test_undo_keeps_little_of_a_large_picture(album):
    Image.effect_noise((1500, 1500), 60).save(album / "a.jpg", quality=95)
    album.say("a.jpg", "kite")
    album.apply("embedded")
    assert (album / ".lyn/collection.sqlite").stat().st_size < (album / "a.jpg").stat().st_size / 10


def test_an_editor_that_saves_no_metadata_rejects_nothing(album):
    album.say("a.jpg", "kite")
    album.apply("embedded")
    Image.open(album / "a.jpg").copy().save(album / "a.jpg", quality=50)
    album.apply("embedded")
    assert keywords(album / "a.jpg") == [["kite"]] * 2


OWN = ("-XMP:Subject=sky", "-XMP:Title=Rome", "-XMP:Rights=Me", "-XMP:Rating=5")


@pytest.mark.parametrize("is_saved_anew", [True, False])
def test_a_sidecar_keeps_all_that_its_picture_has_lost(album, is_saved_anew):
    edit(album / "a.jpg", *OWN)
    album.say("a.jpg", "sea")
    album.apply("xmp")
    before = exiftool(album / "a.jpg.xmp")
    if is_saved_anew:
        Image.open(album / "a.jpg").save(album / "a.jpg")
    else:
        edit(album / "a.jpg", "-all=")
    assert "Rating has left the picture, and is kept here" in album.apply("xmp")
    assert exiftool(album / "a.jpg.xmp") == before and album.answers("a.jpg") == {"sea": True}

    edit(album / "a.jpg", "-XMP:Rating=3")
    album.apply("xmp")
    assert exiftool(album / "a.jpg.xmp") == [before[0] | {"XMP-xmp:Rating": 3}]


def test_what_we_wrote_inside_a_stripped_picture_waits_for_restore(album):
    edit(album / "a.jpg", *OWN)
    album.say("a.jpg", "sea")
    album.apply("embedded")
    edit(album / "a.jpg", "-all=")
    plan = album.plan("embedded")
    assert (plan.changes, plan.held) == ([], [("a.jpg", "sea")])
    album.apply("embedded", restores=True)
    assert keywords(album / "a.jpg")[0] == ["sea"]


def test_a_property_that_was_changed_in_both_places_stays_and_is_named(album):
    edit(album / "a.jpg", *OWN)
    album.say("a.jpg", "sea")
    album.apply("xmp")
    edit(album / "a.jpg.xmp", "-XMP:Rating=2")
    edit(album / "a.jpg", "-XMP:Rating=4")
    assert album.apply("xmp") == "Rating was changed both here and inside the picture"
    assert exiftool(album / "a.jpg.xmp")[0]["XMP-xmp:Rating"] == 2


def test_a_tag_that_was_typed_in_a_sidecar_reaches_each_other_format_at_once(album, tmp_path):
    album.say("a.jpg", "sea")
    album.apply("xmp")
    edit(album / "a.jpg.xmp", f"-{SUBJECT}+=Grandma")
    album.apply("embedded")
    album.apply("csv", out=tmp_path / "labels.csv")
    assert keywords(album / "a.jpg")[0] == ["Grandma", "sea"]
    assert "a.jpg,Grandma,person" in (tmp_path / "labels.csv").read_text("utf-8")


@pytest.mark.parametrize("kind", ["embedded", "txt"])
def test_a_caption_that_was_corrected_in_a_sidecar_reaches_another_format(captions, kind):
    captions.apply("xmp", machine={"a.jpg": ["A white bear."]})
    edit(captions / "a.jpg.xmp", f"-{DESCRIPTION}=A polar bear.")
    captions.apply(kind)
    if kind == "txt":
        assert (captions / "a.txt").read_text("utf-8").strip() == "A polar bear."
    else:
        assert exiftool(captions / "a.jpg")[0][DESCRIPTION] == "A polar bear."


def test_a_plain_tag_that_a_person_left_to_its_hierarchy_is_not_put_back(album):
    album.say("a.jpg", "Animals|Bear", "Bear")
    album.apply("xmp")
    edit(album / "a.jpg.xmp", f"-{LIGHTROOM}-=Bear", f"-{DIGIKAM}-=Bear")
    assert album.plan("xmp").changes == []


def test_what_is_left_of_a_removed_hierarchy_does_not_become_a_tag_when_that_returns(album):
    album.say("a.jpg", "Places|Rome")
    album.apply("embedded")
    edit(album / "a.jpg", f"-{LIGHTROOM}=")
    album.say("a.jpg", "Places|Rome")
    album.apply("embedded")
    assert keywords(album / "a.jpg") == [["Rome"], ["Places|Rome"]]
