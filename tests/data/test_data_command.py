import json
import os
import subprocess
import sys

from lyn_tf.app.cli import main


def test_summary_counts_and_skips(write, pictures, capsys):
    pictures("a.jpg", "b.jpg", "c.jpg")
    source = write("t.csv", "image,text,split\na.jpg,x,train\na.jpg,y,\nb.jpg,z,val\nb.jpg,,val\n")
    assert main(["data", str(source), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["splits"]["train"] == {"images": 1, "annotations": 2}
    assert summary["unlabelled"] == 1
    assert summary["skipped"] == [
        {"place": f"{source}, line 5 (b.jpg)", "reason": "empty annotation"}
    ]
    assert main(["data", str(source), "--strict"]) == 2
    assert "line 5" in capsys.readouterr().err


def test_text_is_shown_and_not_obeyed(write, pictures, capsys):
    pictures("a.jpg")
    assert main(["data", str(write("t.json", {"a.jpg": "\x1b[2J[bold]dog"}))]) == 0
    assert r"\x1b[2J[bold]dog" in capsys.readouterr().out


def test_text_without_images_needs_allow_missing(write, capsys):
    source = str(write("t.json", {"a.jpg": "dog"}))
    assert main(["data", source]) == 2
    assert "--images" in capsys.readouterr().err
    assert main(["data", source, "--allow-missing", "--dump"]) == 0
    assert json.loads(capsys.readouterr().out)["annotations"] == ["dog"]


def test_dump_ignores_the_locale_and_imports_nothing_heavy(write, pictures):
    pictures("a.jpg")
    source = write("t.csv", "image,caption\na.jpg,犬\u2028café\n")
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lyn_tf", "data", source, "--dump"],
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        check=True,
        encoding="utf-8",
    )
    (line,) = result.stdout.splitlines()
    assert json.loads(line) == {"image": "a.jpg", "split": "train", "annotations": ["犬\u2028café"]}
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "lyn_tf.data" in imported
    assert not imported & {"tensorflow", "scipy"}


def test_a_folder_with_no_labels_is_counted_unless_some_were_asked_for(tmp_path, pictures, capsys):
    pictures("a.jpg", "b.jpg")
    assert main(["data", str(tmp_path)]) == 0
    assert "plain captions for its 2 images" in capsys.readouterr().out
    assert main(["data", str(tmp_path), "--task", "caption"]) == 2
