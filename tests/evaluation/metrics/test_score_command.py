import json
import os
import subprocess
import sys

import pytest

from lyn_tf.app.cli import main
from lyn_tf.data.tasks import CAPTION_METRICS, TAG_METRICS

CAPTIONS = {
    "a.jpg": ("train", "A bird sits on a wire ."),
    "b.jpg": ("dev", "Some sheep graze near water ."),
    "c.jpg": ("test", "A dog runs on the grass ."),
    "d.jpg": ("test", "Two cats sleep in one box ."),
    "e.jpg": ("test", "People wait for their bus ."),
}


@pytest.fixture
def command(tmp_path):
    """Gives the arguments that score the true captions of some images."""
    data = tmp_path / "data"
    data.mkdir()
    lines = [f"{name}#0\t{text}\n" for name, (_, text) in CAPTIONS.items()]
    (data / "Flickr8k.token.txt").write_text("".join(lines))
    for split in ("train", "dev", "test"):
        names = [name for name in CAPTIONS if CAPTIONS[name][0] == split]
        (data / f"Flickr_8k.{split}Images.txt").write_text("\n".join(names))

    def arguments(stems, *flags):
        texts = {name[0]: text for name, (_, text) in CAPTIONS.items()}
        records = [{"image_id": stem, "caption": texts.get(stem, "x")} for stem in stems]
        (tmp_path / "results.json").write_text(json.dumps(records))
        return ["score", str(tmp_path / "results.json"), "--references", str(data), *flags]

    return arguments


def test_part_of_a_split_is_averaged_over_that_part(command, capsys):
    assert main(command("acdz", "--split", "test", "--metrics", "cider", "--json")) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {"cider": pytest.approx(10), "images": 2, "unavailable": {}}
    assert "2 of 3 in test" in err
    assert "left out" in err and "'a'" in err


def test_table(command, capsys):
    assert main(command("abc", "--metrics", "rouge_l,bleu_1")) == 0
    words = capsys.readouterr().out.split()
    assert words == ["bleu_1", "1.0000", "rouge_l", "1.0000", "images", "3"]


def test_no_matching_id_shows_one_of_each_kind(command, capsys):
    assert main(command("yz")) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1
    assert "'y'" in err and "'a.jpg'" in err


def test_a_named_metric_without_java_is_a_one_line_error(command, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    assert main(command("cd", "--metrics", "cider", "meteor")) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1
    assert err.startswith("error: METEOR needs Java")


def test_by_default_neither_java_nor_tensorflow_is_needed(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lyn_tf", *command("cd", "--json")],
        env=os.environ | {"PATH": "", "JAVA_HOME": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    values = json.loads(done.stdout)
    assert list(values) == [*CAPTION_METRICS, "images", "unavailable"]
    assert values["meteor"] is None and "Java" in values["unavailable"]["meteor"]
    assert "numpy" in done.stderr and "tensorflow" not in done.stderr


@pytest.fixture
def tag_command(tmp_path):
    table = 'image,tags,split\na.jpg,"c++, ^_^",train\nb.jpg,"c++, New York",test\nc.jpg,^_^,test\n'
    (tmp_path / "t.csv").write_text(table)

    def arguments(lists, *flags):
        lines = [json.dumps({"image": name, "tags": tags}) for name, tags in lists.items()]
        (tmp_path / "lists.jsonl").write_text("\n".join(lines))
        path, references = str(tmp_path / "lists.jsonl"), str(tmp_path / "t.csv")
        return ["score", path, "--references", references, *flags]

    return arguments


def test_tags_are_scored_whole_and_over_the_training_tags(tag_command, capsys):
    lists = {"b.jpg": ["New York", "c", "^_^"], "c.jpg": ["c++", "^_^"]}
    assert main(tag_command(lists, "--task", "tags", "--json")) == 0
    out, err = capsys.readouterr()
    values = json.loads(out)
    assert [values[key] for key in TAG_METRICS] == pytest.approx(
        [0.5, 0.2, 0.1, 0.25, 0.5, 1 / 3, 1]
    )
    assert "2 of these images' 3 tags" in err


@pytest.mark.parametrize(
    ("tags", "flags", "message"),
    [
        (["c++"], [], "give --task tags"),
        ("c++, ^_^", ["--task", "tags"], "give a list"),
        (["c++"], ["--task", "tags", "--metrics", "cider"], "choose from precision_at_1"),
    ],
)
def test_tags_that_cannot_be_scored(tag_command, capsys, tags, flags, message):
    assert main(tag_command({"b.jpg": tags}, *flags)) == 2
    assert message in capsys.readouterr().err


def test_corel5k_needs_no_task_and_has_260_common_words(real_data, tmp_path, capsys):
    from lyn_tf.data.sources import read

    test = read(real_data / "corel5k", need_images=False).split("test")
    path = tmp_path / "lists.json"
    path.write_text(json.dumps([{"image": e.aliases[0], "tags": e.annotations} for e in test]))
    assert main(["score", str(path), "--references", str(real_data / "corel5k"), "--json"]) == 0
    values = json.loads(capsys.readouterr().out)
    assert (values["images"], values["tags_recalled"], values["tag_f1"]) == (499, 260, 1)
