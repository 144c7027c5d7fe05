import csv
import io
import json

import pytest

from lyn_tf.core.errors import LynError
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read

TAGS = {
    "a.jpg": ("c++", "^_^", "New York", "c"),
    "b.jpg": ("NA", "007", ":)", ";)", "new_york"),
    "c.jpg": ("text",),
}
ALL = [tag for tags in TAGS.values() for tag in tags]
PAIRS = [(name, tag) for name, tags in TAGS.items() for tag in tags]


def table(header, rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def cells(heading, show, **dialect):
    return table(["image", heading], [(n, show(list(t))) for n, t in TAGS.items()], **dialect)


def one_hot(yes, no):
    rows = [[n, *(yes if tag in tags else no for tag in ALL)] for n, tags in TAGS.items()]
    return table(["", "image", *ALL], [[number, *row] for number, row in enumerate(rows)])


def dataset_of(source, **flags):
    return read(source, Reading(task="tags", **flags), need_images=False)


def tags_of(source, **flags):
    return {example.name: example.annotations for example in dataset_of(source, **flags).examples}


TABLES = {
    "one a row": table(["image", "tag"], PAIRS + PAIRS[:2]),
    "one a row, plural": table(["image", "labels"], PAIRS, delimiter="\t"),
    "commas": cells("tags", ", ".join),
    "bare commas": cells("Keywords", ",".join, delimiter=";"),
    "a last comma": cells("tags", lambda tags: ", ".join(tags) + ", "),
    "singular heading": cells("label", ", ".join),
    "bars": cells("labels", "|".join),
    "lines": cells("tags", "\n".join),
    "json in a cell": cells("tags", json.dumps),
    "python in a cell": cells("tags", repr),
    "brackets": cells("tags", lambda tags: f"[{', '.join(tags)}]"),
    "no quotes": "image,tags\n" + "".join(f"{n},{','.join(t)}\n" for n, t in TAGS.items()),
    "numbered": table(
        ["image", *(f"tag_{n}" for n in range(5))], [(n, *t) for n, t in TAGS.items()]
    ),
    "one-hot": one_hot(1, 0),
    "one-hot floats": one_hot(1.0, -1.0),
    "one-hot exponents": one_hot("1.00E+00", "0,0"),
    "ticks": one_hot("x", ""),
    "json object": json.dumps(TAGS),
    "json list": json.dumps([{"image": n, "caption": "x", "tags": t} for n, t in TAGS.items()]),
    "json lines": "\n".join(json.dumps({"file": n, "text": ", ".join(t)}) for n, t in TAGS.items()),
    "json one-hot": json.dumps(
        [{"image": n} | {tag: tag in tags for tag in ALL} for n, tags in TAGS.items()]
    ),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_table_gives_the_tags_as_written(write, form):
    assert tags_of(write("table", TABLES[form])) == TAGS


@pytest.mark.parametrize("join", [", ".join, ",".join, "\r\n".join, ",\n".join, json.dumps])
def test_sidecars(tmp_path, write, pictures, join):
    pictures(*TAGS)
    for name, tags in TAGS.items():
        write(name.replace(".jpg", ".txt"), join([*tags, tags[0]]) + "\n")
    assert tags_of(tmp_path) == TAGS


@pytest.mark.parametrize(
    "text",
    [
        'image,tag\na.jpg,"Washington, D.C."\nb.jpg,dog\nc.jpg,cat\n',
        'image,tags\na.jpg,"Washington, D.C."\nb.jpg,dog\nb.jpg,cat\n',
        'image,tags\na.jpg,"Washington, D.C.; city"\nb.jpg,dog\n',
        '{"a.jpg": ["Washington, D.C."], "b.jpg": "dog, cat"}',
    ],
)
def test_a_tag_may_hold_a_comma(write, text):
    assert tags_of(write("table", text))["a.jpg"][0] == "Washington, D.C."


def test_in_files_of_one_tag_a_line_a_comma_is_text(tmp_path, write, pictures):
    pictures("a.jpg", "b.jpg")
    write("a.txt", "Washington, D.C.\ncity\n")
    write("b.txt", "dog\ncat\n")
    assert tags_of(tmp_path) == {"a.jpg": ("Washington, D.C.", "city"), "b.jpg": ("dog", "cat")}


def test_spaces_part_tags_only_on_request(tmp_path, write, pictures):
    pictures("a.jpg")
    source = write("t.csv", "image,tags\na.jpg,haze  clear\n")
    assert tags_of(source) == {"a.jpg": ("haze  clear",)}
    assert "--list-separator ' '" in dataset_of(source).notes[0]
    assert tags_of(source, list_separator=" ") == {"a.jpg": ("haze", "clear")}
    write("a.txt", "1,000 birds")
    assert tags_of(tmp_path, list_separator=" ") == {"a.jpg": ("1,000", "birds")}


def test_a_slip_in_a_one_hot_column_is_named(write):
    rows = "".join(f"{n}.jpg,1,{mark}\n" for n, mark in enumerate("102"))
    with pytest.raises(LynError, match="line 4: '2' under 'dog'"):
        tags_of(write("t.csv", f"image,cat,dog\n{rows}"))


def test_other_columns_of_a_one_hot_table_are_named(write):
    dataset = dataset_of(write("t.csv", "image,width,cat,dog\na.jpg,640,1,0\n"))
    assert dataset.examples[0].annotations == ("cat",)
    assert "not read as tags: 'width'" in dataset.notes[0]


def test_flags_beside_a_column_of_tags_are_no_tags(write):
    assert tags_of(write("t.csv", "image,tags,seen,kept\na.jpg,dog,1,1\n")) == {"a.jpg": ("dog",)}


def test_without_the_task_the_user_is_told_of_it(write):
    assert "--task tags" in read(write("a", TABLES["commas"]), need_images=False).notes[0]
    with pytest.raises(LynError, match="--task tags"):
        read(write("b", TABLES["bars"]), need_images=False)


def test_scenes_have_their_true_tags():
    captioned = read(None).examples
    for example, other in zip(read(None, Reading(task="tags")).examples, captioned, strict=True):
        words = other.annotations[0][:-1].split()
        true = {*words[1:3], *words[-2:], " ".join(words[1:3]), " ".join(words[-2:])}
        assert sorted(example.annotations[:-1]) == sorted(true)
