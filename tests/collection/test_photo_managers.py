"""digiKam and darktable themselves show what is written, lose nothing, and are listened to."""

import pytest
from collection.albums import Album, edit
from collection.managers import DigiKam, darktable

pytestmark = pytest.mark.slow

FACE = (
    "{AppliedToDimensions={W=48,H=32,Unit=pixel},"
    "RegionList=[{Area={X=0.5,Y=0.5,W=0.4,H=0.4,Unit=normalized},Name=Face One,Type=Face}]}"
)
INSIDE = {
    "xmp.jpg": [
        *("-XMP:Subject=cat", "-XMP:Rating=4", "-XMP:Title=A title", "-XMP:Description=A cat."),
        *("-XMP:Rights=Some rights", "-XMP:Creator=Maker", f"-XMP-mwg-rs:RegionInfo={FACE}"),
        *("-XMP:GPSLatitude=10.5", "-XMP:GPSLongitude=20.5"),
    ],
    "iptc.jpg": [
        *("-IPTC:Keywords=cat", "-IPTC:ObjectName=A title", "-IPTC:Caption-Abstract=A cat."),
        *("-IPTC:By-line=Maker", "-IPTC:CopyrightNotice=Some rights"),
    ],
    "exif.jpg": [
        *("-EXIF:ImageDescription=A cat.", "-EXIF:Artist=Maker", "-EXIF:Copyright=Some rights"),
        *("-GPS:GPSLatitude=10.5", "-GPSLatitudeRef=N", "-GPS:GPSLongitude=20.5"),
        *("-GPSLongitudeRef=E", "-EXIF:Rating=3"),
    ],
}


@pytest.fixture
def album(tmp_path):
    album = Album(tmp_path, names=INSIDE)
    for name, assignments in INSIDE.items():
        edit(album / name, *assignments)
    for name in INSIDE:
        album.say(name, "harbor", "Möwe", "Places|Rome")
    return album


@pytest.mark.parametrize("kind", ["xmp", "embedded"])
def test_digikam(album, tmp_path, kind):
    before = DigiKam(album.folder, tmp_path / "before").shows()
    assert all(before["xmp.jpg"].values()) and all(each["texts"] for each in before.values())
    album.apply(kind)
    after = (digikam := DigiKam(album.folder, tmp_path / "after")).shows()
    for name, shown in before.items():
        assert after[name]["tags"] == shown["tags"] | {"harbor", "Möwe", "Rome"}
        assert all(after[name][key] >= values for key, values in shown.items()), after[name]
        assert after[name]["rating"] == shown["rating"]

    if kind == "xmp":
        digikam.retags("xmp.jpg", "harbor", "sunset")
        answers = album.answers("xmp.jpg")
        assert {x for x, is_true in answers.items() if not is_true} == {"harbor"}
        assert answers["sunset"] and all(album.answers("iptc.jpg").values())
        assert "harbor" not in str([change.outcome.added for change in album.plan("xmp").changes])


def test_darktable(album, tmp_path):
    paths = [album / name for name in INSIDE]
    before = darktable(paths, tmp_path / "before")
    assert before["xmp.jpg"]["fields"] == ["4", "A title", "A cat.", "Maker"]
    (album / "iptc.jpg.xmp").unlink()  # So one sidecar is ours from the start, and two are its own.
    album.apply("xmp")
    after = darktable(paths, tmp_path / "after")
    for name, shown in before.items():
        assert after[name]["tags"] == shown["tags"] | {"harbor", "Möwe", "Places|Rome"}
        pairs = zip(shown["fields"], after[name]["fields"], strict=True)
        assert all(old in ("", new) for old, new in pairs), (shown, after[name])

    darktable(paths, tmp_path / "after", attach=["sunset"], detach=["harbor"])
    expected = {"harbor": False, "sunset": True, "Möwe": True, "Places|Rome": True}
    assert [album.answers(name) for name in INSIDE] == [expected] * 3
    assert album.plan("xmp").changes == []


def test_darktable_saves_over_what_it_has_not_read(album, tmp_path):
    darktable([album / "xmp.jpg"], tmp_path / "home")
    album.apply("xmp")
    darktable([album / "xmp.jpg"], tmp_path / "home", attach=["sunset"], imports=False)
    plan = album.plan("xmp")
    assert plan.changes == [] and len(plan.held) == 3 and all(album.answers("xmp.jpg").values())
    album.apply("xmp", restores=True)
    shown = darktable([album / "xmp.jpg"], tmp_path / "again")["xmp.jpg"]["tags"]
    assert shown == {"cat", "sunset", "harbor", "Möwe", "Places|Rome"}
