import io
import shutil
import subprocess

import numpy as np
import pytest
from photographs import packet, with_iptc
from PIL import Image, PngImagePlugin

from lyn_tf.core.errors import LynError
from lyn_tf.data import opening  # noqa: F401 (it lets Pillow write HEIC)
from lyn_tf.data.previews import preview
from lyn_tf.pretrained.transcoding import UnreadableImage, transcode

ENTITIES = '<!DOCTYPE x [<!ENTITY e0 "ha">{}]>'.format(
    "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
)


def test_sidecars_of_both_names(write, pictures, labels):
    pictures("2021/a.jpg", "b.JPG", "cafe\u0301.png", "bare.jpg")
    write("2021/a.jpg.xmp", packet(dc_subject=["heron", "reed & mud"], dc_description="A heron."))
    write("b.XMP", packet(dc_subject=["Washington, D.C."]).encode("utf-16"))
    write("café.xmp", "\n" + packet(dc_subject=["cup"]) + "\0\0")
    write("café.png.xmp", packet(dc_subject=["spoon"]))
    write("gone.xmp", packet(dc_subject=["ghost"]))
    assert labels(task="tags") == {
        "2021/a.jpg": ["heron", "reed & mud"],
        "b.JPG": ["Washington, D.C."],
        "cafe\u0301.png": ["cup", "spoon"],
    }
    assert [example.name for example in labels.dataset.unlabelled] == ["bare.jpg"]
    assert [item.place[-8:] for item in labels.dataset.skipped] == ["gone.xmp"]
    assert labels() == {"2021/a.jpg": ["A heron."]}


@pytest.mark.parametrize(
    "fields",
    [
        {"lr_hierarchicalSubject": ["Birds|Waders|Heron", "AC/DC"]},
        {"lr_hierarchicalSubject": ["Birds", "Birds|Waders", "Birds|Waders|Heron"]},
        {"digiKam_TagsList": ["Birds/Waders/Heron", "AC/DC", "_Digikam_Internal_Tags_/Pick"]},
        {"lr_hierarchicalSubject": ["Birds|Waders|Heron", "darktable|exported"]}
        | {"digiKam_TagsList": ["Birds/Waders/Heron"]},
    ],
)
def test_a_hierarchy_is_one_tag(write, pictures, labels, fields):
    pictures("a.jpg")
    write("a.xmp", packet(dc_subject=["Heron", "Birds", "AC/DC", "mist"], **fields))
    assert sorted(labels(task="tags")["a.jpg"]) == ["AC/DC", "Birds|Waders|Heron", "mist"]


def test_what_the_machine_wrote_is_not_learned(write, pictures, labels):
    pictures("a.jpg", "b.jpg")
    machine = {"lyn_MachineTags": ["fog", "Birds|Egret"], "lyn_MachineDescription": "An egret."}
    tags = {"dc_subject": ["mist", "fog", "Egret"], "lr_hierarchicalSubject": ["Birds|Egret"]}
    write("a.xmp", packet(**tags, **machine, dc_description="An egret."))
    write("b.xmp", packet(**machine, dc_description="A heron, as a person put it right."))
    assert labels(task="tags") == {"a.jpg": ["mist"]}
    assert "written by a machine: 2" in labels.notes
    assert labels() == {"b.jpg": ["A heron, as a person put it right."]}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_xmp_inside_a_picture(write, encoded, labels, suffix):
    data = packet(dc_subject=["Möwe"], dc_description="A gull.").encode()
    (info := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", data)
    options = {"png": {"pnginfo": info}, "tif": {"tiffinfo": {700: data}}}.get(
        suffix, {"xmp": data}
    )
    write(f"a.{suffix}", encoded("red", Image.registered_extensions()[f".{suffix}"], **options))
    assert labels(task="tags") == {f"a.{suffix}": ["Möwe"]}
    assert labels() == {f"a.{suffix}": ["A gull."]}


def test_iptc_and_a_cameras_own_words(write, encoded, labels):
    jpeg = encoded(format="JPEG")
    write("a.jpg", with_iptc(jpeg, (25, "Möwe".encode()), (25, b"pier"), (120, b"A gull.")))
    write(
        "b.jpg", with_iptc(jpeg, (25, "café".encode("cp1252")), (120, b"OLYMPUS DIGITAL CAMERA "))
    )
    assert labels(task="tags") == {"a.jpg": ["Möwe", "pier"], "b.jpg": ["café"]}
    assert labels() == {"a.jpg": ["A gull."]}
    assert "canned text: 1" in labels.notes


def test_a_sidecar_replaces_what_is_inside_only_with_a_persons_labels(write, encoded, labels):
    for name in "abc":
        write(f"{name}.jpg", with_iptc(encoded(format="JPEG"), (25, b"old"), (25, b"fog")))
    write("a.xmp", packet(dc_subject=["new"]))
    write("b.xmp", packet(dc_subject=["fog"], lyn_MachineTags=["fog"]))
    assert labels(task="tags") == {"a.jpg": ["new"], "b.jpg": ["old"], "c.jpg": ["old", "fog"]}


def test_a_damaged_sidecar_is_skipped_and_named(write, pictures, labels):
    pictures("a.jpg", "b.jpg")
    write("a.xmp", packet(dc_subject=["gull"]))
    write("b.xmp", packet(dc_subject=["tern"])[:-20])
    assert labels(task="tags") == {"a.jpg": ["gull"]}
    with pytest.raises(LynError, match=r"b\.xmp.*line 1.*not valid XMP"):
        labels(task="tags", strict=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["a.xmp", "a.xml", "annotations.xml"])
def test_an_xml_bomb_is_refused(write, pictures, labels, name, encoding):
    pictures("a.jpg")
    write(name, (ENTITIES + packet(dc_description="&e12;")).encode(encoding))
    with pytest.raises(LynError, match=rf"{name} declares XML entities"):
        labels()


def test_other_labels_come_before_xmp_and_say_so(write, pictures, labels):
    pictures("a.jpg")
    write("a.xmp", packet(dc_subject=["gull"]))
    write("t.csv", "image,tag\na.jpg,tern\n")
    assert labels(task="tags") == {"a.jpg": ["tern"]}
    assert "--labels-from xmp" in labels.notes
    assert labels(task="tags", labels_from="xmp") == {"a.jpg": ["gull"]}
    assert labels(task="tags", labels_from="folders") == {"a.jpg": ["tern"]}
    assert labels.dataset.labels_from == "tables" and "no labels in folders" in labels.notes


def test_a_few_keywords_in_folders_of_tags_are_a_question(write, encoded, labels):
    write("gulls/a.jpg", with_iptc(encoded("red", "JPEG"), (25, b"stock photo")))
    write("gulls/b.jpg", encoded("blue", "JPEG"))
    write("terns/c.jpg", encoded("green", "JPEG"))
    with pytest.raises(LynError, match="--labels-from xmp or --labels-from folders"):
        labels(task="tags")
    assert labels(task="tags", labels_from="xmp") == {"gulls/a.jpg": ["stock photo"]}
    assert labels(task="tags", labels_from="folders")["gulls/a.jpg"] == ["gulls"]


EXIFTOOL = {
    "plain.csv": "SourceFile,FileName,Comment,Description,Subject,HierarchicalSubject,MachineTags\n"
    './a.jpg,a.jpg,x,A heron.,"Heron, mist, fog",Birds|Heron,fog\n'
    "./b.jpg,b.jpg,x,,2021,,\n./film.mov,film.mov,,A film.,film,,\n",
    "groups.csv": "SourceFile,XMP-dc:Subject,XMP-lr:HierarchicalSubject,IPTC:Keywords,"
    "IPTC:Caption-Abstract\na.jpg,-,-,-,A heron.\na.jpg.xmp,Heron;mist,Birds|Heron,-,-\n"
    "b.jpg,-,-,2021,-\n",
    "nested.json": [
        {
            "SourceFile": "a.jpg",
            "XMP": {"Subject": ["Heron", "mist"], "HierarchicalSubject": "Birds|Heron"},
            "EXIF": {"ImageDescription": "A heron."},
        },
        {"SourceFile": "b.jpg", "IPTC": {"Keywords": 2021}},
    ],
}


@pytest.mark.parametrize("name", EXIFTOOL)
def test_exiftools_tables(write, pictures, labels, name):
    pictures("a.jpg", "b.jpg")
    write(name, EXIFTOOL[name])
    assert labels(name, task="tags") == {"a.jpg": ["Birds|Heron", "mist"], "b.jpg": ["2021"]}
    assert labels(name) == {"a.jpg": ["A heron."]}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_what_exiftool_itself_writes(tmp_path, write, encoded, labels):
    def exiftool(*words):
        return subprocess.run(["exiftool", *words], cwd=tmp_path, capture_output=True, check=True)

    xmp = ["-XMP:Subject=Möwe", "-XMP:Subject=pier", "-XMP:Description=A gull, waiting."]
    iptc = ["-IPTC:Keywords=Möwe", "-IPTC:Keywords=pier", "-Caption-Abstract=A gull, waiting."]
    exif = ["-XPKeywords=Möwe;pier", "-ImageDescription=A gull, waiting."]
    written = {"a.jpg": xmp, "b.jpg": iptc, "c.png": xmp, "d.tif": iptc, "e.heic": xmp}
    written |= {"f.jpg": exif, "g.jpg": []}
    for name, words in written.items():
        format = Image.registered_extensions()[name[1:]]
        write(f"set/{name}", encoded(format=format))
        target = ["-overwrite_original", f"set/{name}"] if words else [*xmp, "set/g.xmp"]
        exiftool(*words, *target)
    sources = ["set"]
    for options in ("-csv", "-csv -G1 -a -f", "-json", "-json -G", "-json -g1 -struct"):
        sources.append(write(f"{len(sources)}.txt", exiftool(*options.split(), "set").stdout))
    for source in sources:
        assert list(labels(source, task="tags").values()) == [["Möwe", "pier"]] * 7, source
        assert list(labels(source).values()) == [["A gull, waiting."]] * 7, source


@pytest.mark.parametrize(("suffix", "format"), [("HEIC", "HEIF"), ("avif", "AVIF")])
def test_heic_and_avif_are_read_upright(write, labels, suffix, format):
    picture = Image.new("RGB", (64, 32), "blue")
    picture.paste("red", (0, 0, 32, 32))
    (exif := Image.Exif())[0x0112] = 6  # the left side is the top
    picture.save(buffer := io.BytesIO(), format, exif=exif.tobytes())
    write(f"a.{suffix}", buffer.getvalue())
    write("a.txt", "A flag.")
    assert labels() == {f"a.{suffix}": ["A flag."]}
    (example,) = labels.dataset.examples
    pixels = np.asarray(Image.open(io.BytesIO(transcode(example.read()))).convert("RGB"))
    assert pixels.shape == (64, 32, 3) and preview(example, 100).size == (32, 64)
    np.testing.assert_allclose(pixels[[8, 56], 16], [[255, 0, 0], [0, 0, 255]], atol=12)
    with pytest.raises(UnreadableImage):
        transcode(example.read()[:-40])


def test_pictures_that_are_not_read_are_counted_and_named(write, pictures, labels):
    pictures("a.jpg", "b.PSD", "c.jxl", "new/d.jxl")
    for name in "ab":
        write(f"{name}.xmp", packet(dc_subject=["gull"]))
    assert labels(task="tags") == {"a.jpg": ["gull"]}
    assert "2 .jxl, 1 .psd" in labels.notes
    assert [item.place[-5:] for item in labels.dataset.skipped] == ["b.PSD", "c.jxl", "d.jxl"]
    with pytest.raises(LynError, match=r"1 \.jxl.*save them as JPEG"):
        labels("new")
