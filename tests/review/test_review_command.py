"""`lyn review` on real runs."""

import json
import socket
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from helpers import TINY, write_scenes
from review.reviews import eventually, in_session, served

from lyn_tf import Config, fit, load
from lyn_tf.app.cli import main
from lyn_tf.core.errors import LynError
from lyn_tf.data.scenes import scene
from lyn_tf.methods.training_index import TrainingIndex, load_projection
from lyn_tf.pretrained import encoding
from lyn_tf.review.caption_writer import CaptionWriter
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection

TABLE = "image,label,decision\nscene000.png,old,reject\nscene029.png,=new,accept\n"


def train(task, labels, **settings):
    """A run on 30 files, of which the last ten have no label."""
    names = list(write_scenes(Path("photos"), 30))
    rows = "".join(f"{name},{labels(scene(name))[0]}\n" for name in names[:20])
    Path("photos/labels.csv").write_text(f"image,label\n{rows}")
    options = {"data": "photos/labels.csv", "text_column": "label", "task": task, "out": "run"}
    fit(Config(**TINY | options | settings, encoder="builtin", export=False))


def test_answers_move_by_table_and_follow_renamed_files(capsys):
    train("tags", lambda drawn: drawn.tags(), method="frequency")
    Path("typed.csv").write_text(TABLE + "gone.png,a,accept\n")
    assert main(["review", "run", "--import", "typed.csv"]) == 2
    assert "typed.csv, line 4" in capsys.readouterr().err and not Path("photos/.lyn").exists()
    assert main(["review", "run", "--import", "typed.csv", "--allow-missing", "--json"]) == 0
    counts = json.loads(capsys.readouterr().out)
    assert (counts["new"], counts["missing"]) == (2, 1)

    Path("photos/scene029.png").rename("photos/renamed.png")
    expected = TABLE.replace("=", "'=")
    assert main(["review", "run", "--export", "out.csv"]) == 0
    assert Path("out.csv").read_text("utf-8-sig") == expected.replace("scene029", "renamed")
    Path("photos/labels.csv").unlink()
    assert main(["review", "run", "--export", "out.csv"]) == 0
    assert Path("out.csv").read_text("utf-8-sig") == expected


@pytest.mark.slow
def test_the_writer_gives_the_runs_own_captions_and_neighbors(tiny):
    run = Run(tiny.run)
    writer = CaptionWriter(run, open_collection(run, surveys=True))
    picture = next(place for place, e in enumerate(writer.examples) if e.split == "val")
    example = writer.examples[picture]
    assert writer.write([picture])[0].captions == load(tiny).predict([example.read()])[0].captions

    index = TrainingIndex(run, load_projection(run))
    (nearest,) = index.search(encoding.encode(run, encoding.source_of(run), [example]).features, 4)[
        1
    ]
    found = [writer.examples[place].name for place in writer.neighbors(picture, 4)]
    assert found == [index.examples[place].name for place in nearest]


def test_a_run_on_features_shows_the_pictures_of_the_same_names():
    names = list(write_scenes(Path("elsewhere/photos"), 12))
    Path("data").mkdir()
    Path("data/tags.csv").write_text("image,tag\n" + "".join(f"{name},a\n" for name in names))
    np.savez("features.npz", names=names, features=np.eye(12))
    settings = {"data": "data/tags.csv", "features": "features.npz", "method": "frequency"}
    run = Run(fit(Config(**settings, task="tags", out="run", export=False)))
    with pytest.raises(LynError, match="--images"), in_session("run"):
        pass
    found = open_collection(run.with_settings(images="elsewhere/photos"), surveys=True)
    files = {example.name: example for example in found.examples}
    assert files[names[3]].read() == scene(names[3]).draw()


def test_mistakes_are_refused_in_a_line(tiny, capsys):
    capsys.readouterr()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, message in [
            (["nowhere"], "nowhere is not a run, nor a folder"),
            ([tiny.run, "--json"], "--json goes with"),
            ([tiny.run, "--import", "a.csv", "--export", "b.csv"], "not allowed with"),
            ([tiny.run, "--import", "a.csv"], "a.csv: No such file"),
            ([tiny.run, "--port", taken.getsockname()[1]], "another --port"),
        ]:
            assert main(["review", *map(str, words)]) == 2
            (line,) = capsys.readouterr().err.splitlines()
            assert message in line


@pytest.mark.slow
def test_the_command_serves_a_tagger_that_learns_from_the_page():
    train("tags", lambda drawn: drawn.tags(), tune=False)
    with served("lyn_tf", "review", "run", "--port", 0) as (_, link):

        def ask(path, data=None):
            body = None if data is None else json.dumps(data).encode()
            request = Request(link + path, body, {"Content-Type": "application/json"})
            return json.load(build_opener(ProxyHandler({})).open(request))

        def confidences(label):
            cards = ask(f"by-tag?label={label}&count=99&which=unlikely")["cards"]
            return {card["image"]: card for card in cards}

        eventually(lambda: (status := ask("status"))["ready"] and not status["work"])
        assert ask("picture")["total"] == 30 and ask("worth-asking?count=5")
        assert "problem" not in ask("findings")
        cards = list(confidences("red").values())
        answered, others = cards[::2], [card["image"] for card in cards[1::2]]
        entries = [
            card | {"kind": "answer", "label": "tall", "value": scene(card["image"]).stacked}
            for card in answered
        ]
        ask("record", {"key": "first", "entries": entries, "rest": []})
        learned = confidences("tall")
        assert not learned.keys() & {card["image"] for card in answered}
        means = [
            np.mean([learned[n]["confidence"] for n in others if scene(n).stacked == is_tall])
            for is_tall in (False, True)
        ]
        assert means[0] < means[1]
        assert ask(f"neighbors?content={cards[0]['content']}&label=tall")
        ask("undo", {"key": "first"})
        assert not confidences("tall")
