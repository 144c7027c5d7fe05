"""What is decided for a whole collection: its folders, separator, spellings and meaning."""

import json
import re
import shlex

import pytest

from lyn_tf.app.cli import main
from lyn_tf.core.errors import LynError
from lyn_tf.data.changes import what_changed
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read


@pytest.fixture
def sidecars(write, pictures):
    def sidecars(*texts, suffix=".txt"):
        for name, text in zip("abcdefgh", texts, strict=False):
            pictures(f"{name}.jpg")
            write(name + suffix, text)

    return sidecars


def splits(labels):
    return {example.name: example.split for example in labels.dataset.examples}


def test_one_folder_a_tag(write, pictures, labels):
    pictures(
        "set/train/1.jpg", "set/bus/1.jpg", "set/boat/ferry/1.jpg", "set/unsorted/1.jpg", "x.jpg"
    )
    write("set/train/copy.jpg", "set/bus/1.jpg")
    assert labels(task="tags") == {
        "set/boat/ferry/1.jpg": ["boat|ferry"],
        "set/bus/1.jpg": ["bus", "train"],
        "set/train/1.jpg": ["train"],
    }
    assert len(labels.dataset.unlabelled) == 2
    with pytest.raises(LynError, match="--task tags"):
        labels()


def test_folders_of_tags_inside_splits(pictures, labels):
    pictures("training/bus/1.jpg", "training/train/1.jpg", "test_set/bus/1.jpg", "test_set/2.jpg")
    assert list(labels(task="tags").values()) == [["bus"], ["bus"], ["train"]]
    assert splits(labels)["test_set/bus/1.jpg"] == "test"


def test_albums_and_bare_splits_are_no_tags(pictures, labels):
    pictures("a/2019-05 Rome/1.jpg", "a/2020/1.jpg", "b/train/1.jpg", "b/test/1.jpg")
    with pytest.raises(LynError, match=r"albums.*--labels-from folders"):
        labels("a", task="tags")
    assert labels("a", task="tags", labels_from="folders")["2019-05 Rome/1.jpg"] == ["2019-05 Rome"]
    with pytest.raises(LynError, match="found no annotations"):
        labels("b", task="tags")


@pytest.mark.parametrize("layout", ["{}/metadata.csv", "{}/labels.csv", "{}/1.txt", "all.csv"])
@pytest.mark.parametrize(
    "folders",
    [
        ("train_set", "val_set", "test_set"),
        ("training", "dev", "testing"),
        ("my-train", "valid", "eval"),
    ],
)
def test_hugging_faces_names_of_splits(write, pictures, labels, layout, folders):
    for folder in folders:
        pictures(f"{folder}/1.jpg")
        rows = [f"{name}/1.jpg" for name in folders] if layout == "all.csv" else ["1.jpg"]
        table = "image,text\n" + "".join(f"{row},A heron\n" for row in rows)
        write(layout.format(folder), "A heron" if layout.endswith(".txt") else table)
    labels()
    names = [f"{folder}/1.jpg" for folder in folders]
    assert splits(labels) == dict(zip(names, ("train", "val", "test"), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "A heron, wading\thttps://example.org/x/a.jpg?w=1\nA tern\thttps://example.org/b.jpg\n",
        "A heron, wading,a.jpg\nA tern,b.jpg\n",
        'Birds\n"A heron, wading";a\nA tern;b\n',
        "Birds;\nJuly;\nA heron, wading;a.jpg\nA tern;b.jpg\n",
        "A heron, wading;https://example.org/a.jpg\nA tern;https://example.org/b.jpg\n",
        "a,A heron, wading\nb,A tern\n",
        "a.jpg A heron, wading\nb.jpg  A tern\n",
        "Nummer,caption\na,A heron, wading\nb,A tern\n",
        "id,scan,caption\nb,a.jpg,A heron, wading\na,b.jpg,A tern\n",
        '{"a": "A heron, wading", "b": ["A tern"]}',
    ],
)
def test_tables_that_do_not_say_which_column_is_which(write, pictures, labels, text):
    pictures("a.jpg", "b.jpg")
    labels(write("table.txt", text))
    found = {example.read(): example.annotations for example in labels.dataset.examples}
    assert found == {b"a.jpg": ("A heron, wading",), b"b.jpg": ("A tern",)}


def test_two_unicode_forms_are_one_picture_unless_both_exist(write, pictures, labels):
    composed, apart = "café.jpg", "cafe\u0301.jpg"
    (first,) = pictures(apart)
    write("t.csv", f"image,text\n{composed},one\n{apart},two\n")
    assert labels() == {composed: ["one", "two"]}
    if not pictures(composed)[0].samefile(first):
        assert labels() == {composed: ["one"], apart: ["two"]}


def test_several_sources(tmp_path, write, pictures):
    pictures("one/a.jpg", "one/b.jpg", "two/a.jpg", "test/c.jpg")
    write("one/t.csv", "image,tags\na.jpg,Heron\nb.jpg,heron\n")
    write("more.csv", "image,tags\none/a.jpg,mist\n")
    write("two/a.txt", "heron; tern")
    write("test/c.txt", "gull")
    sources = [tmp_path / name for name in ("one", "two", "more.csv", "test")]
    dataset = read(tuple(sources), Reading(task="tags"))
    assert {e.read().decode(): e.annotations for e in dataset.examples} == {
        "one/a.jpg": ("heron", "mist"),
        "one/b.jpg": ("heron",),
        "two/a.jpg": ("heron", "tern"),
        "test/c.jpg": ("gull",),
    }
    assert len({example.name for example in dataset.examples}) == 4
    assert "c.jpg" in [example.name for example in dataset.split("test")]
    assert len(read(set(sources), Reading(task="tags")).examples) == 4


@pytest.mark.parametrize(
    "first",
    [
        "heron, reed\nmist",
        "heron, reed ||| mist",
        "heron, reed, |||mist",
        "heron，reed, mist",
        "heron، reed، mist",
        "heron、reed、mist",
        "('heron', 'reed', 'mist')",
        "{'heron', 'reed', 'mist'}",
    ],
)
def test_one_file_is_cut_like_the_others(sidecars, write, labels, first):
    sidecars(first, "tern, sea")
    expected = {"a.jpg": ["heron", "reed", "mist"], "b.jpg": ["tern", "sea"]}
    assert labels(task="tags") == expected
    write("t.csv", f'image,tags\na.jpg,"{first}"\nb.jpg,"tern, sea"\n')
    assert labels("t.csv", task="tags") == expected


def test_the_files_of_splits_share_a_separator(write, pictures, labels):
    pictures("a.jpg", "b.jpg", "c.jpg")
    write("train.csv", "image,tags\na.jpg,heron; reed\nb.jpg,tern; sea\n")
    write("val.csv", 'image,tags\nc.jpg,"Washington, D.C."\n')
    assert list(labels(task="tags").values()) == [
        ["heron", "reed"],
        ["tern", "sea"],
        ["Washington, D.C."],
    ]


@pytest.mark.parametrize("separator", [", ", "\n", "; "])
def test_bars_may_part_levels(sidecars, labels, separator):
    tags = [["Places|Italy|Rome", "ruin"], ["Places|Italy|Bari", "Birds|Tern"], ["Places|Peru"]]
    sidecars(*map(separator.join, tags))
    assert list(labels(task="tags").values()) == tags


def test_a_line_can_be_named_as_the_separator(sidecars, labels):
    sidecars("Washington, D.C.", "Paris, Texas")
    assert labels(task="tags", list_separator=r"\n")["b.jpg"] == ["Paris, Texas"]


@pytest.mark.parametrize(
    ("tags", "captions"), [(".txt", ".caption"), (".caption", ".txt"), (".tags", ".txt")]
)
def test_each_task_reads_its_own_files(sidecars, labels, tags, captions):
    sidecars("heron, reed", "tern", suffix=tags)
    sidecars("A heron stands in the reeds.", "A tern dives, wings folded.", suffix=captions)
    assert labels(task="tags") == {"a.jpg": ["heron", "reed"], "b.jpg": ["tern"]}
    assert f"The {captions} files hold captions" in labels.notes
    assert labels()["b.jpg"] == ["A tern dives, wings folded."]
    assert len(labels(any_labels=True)["b.jpg"]) == 2


def test_tags_and_captions_under_one_suffix(sidecars, labels):
    sidecars("heron, reed", "A tern dives, wings folded.", "gull, pier\nA gull waits on the pier.")
    assert labels(task="tags") == {"a.jpg": ["heron", "reed"], "c.jpg": ["gull", "pier"]}
    assert labels() == {
        "b.jpg": ["A tern dives, wings folded."],
        "c.jpg": ["A gull waits on the pier."],
    }
    assert "does not read: 2" in labels.notes


def test_spellings_that_differ_in_case_are_one_tag(sidecars, labels):
    sidecars("Rome, ÉTÉ", "Rome, e\u0301te\u0301", "rome, été, ROME", "été")
    assert list(labels(task="tags").values()) == [["Rome", "été"]] * 3 + [["été"]]
    assert "--keep-case" in labels.notes
    assert labels(task="tags", keep_case=True)["c.jpg"] == ["rome", "été", "ROME"]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (("3, 17", "0.5", "heron"), "numbers"),
        (("heron 12 40 80 96", "tern 1 2 30 40"), "coordinates of boxes"),
        (("A heron stands in the reeds.", "a tern dives into the sea, wings folded"), "sentences"),
    ],
)
def test_tags_that_are_no_tags_stop_the_reading(sidecars, labels, texts, cause):
    sidecars(*texts)
    with pytest.raises(LynError, match=rf"most tags are .*{cause}.*a\.txt.*--any-labels"):
        labels(task="tags")
    assert len(labels(task="tags", any_labels=True)) == len(texts)


@pytest.mark.parametrize("task", ["caption", "tags"])
@pytest.mark.parametrize(
    "record",
    [
        {"info": {"en": "heron", "size": [3, 4]}, "boxes": [[1, 2, 3, 4]]},
        {"things": [{"kind": "heron", "box": [[1, 2]], "more": {"word": "bird"}}]},
        {"annotations": [{"said": "heron"}], "chat": {"turns": [{"by": "x"}]}},
    ],
)
def test_every_column_that_a_refusal_offers_can_be_read(write, pictures, capsys, record, task):
    pictures("a.jpg")
    command = ["data", str(write("t.json", [{"image": "a.jpg"} | record])), "--task", task]
    assert main(command) == 2
    offered = shlex.split(
        re.search("among (.*); name it with --text-column", capsys.readouterr().err)[1]
    )
    found = set()
    for column in offered:
        assert main([*command, "--text-column", column.rstrip(","), "--any-labels", "--dump"]) == 0
        found.update(json.loads(capsys.readouterr().out)["annotations"])
    assert "heron" in found


def test_what_changed_names_each_kind_of_change(write, pictures):
    pictures("a.jpg", "b.jpg", "c.jpg", "d.jpg", "v.jpg")
    start = "image,text,split\nv.jpg,v,val\n"
    before = read(write("t.csv", start + "a.jpg,x,train\nb.jpg,y,train\nc.jpg,z,train\n"))
    now = read(write("t.csv", start + "a.jpg,w,train\nb.jpg,y,test\nd.jpg,z,train\n"))
    told = what_changed(before.split("train"), now)
    for part in ("a.jpg had 'x' and now has 'w'", "b.jpg is in test", "c.jpg", "new: 1"):
        assert part in told
