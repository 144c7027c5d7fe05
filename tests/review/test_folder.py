"""The commands on a bare folder, with a tiny SigLIP. Its names mean nothing, so answers must do."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import write_scenes
from published import write_deep_siglip, write_smolvlm
from review.reviews import eventually, in_session, sidecars

import lyn_tf
from lyn_tf import Collection
from lyn_tf.app.cli import main
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.data.scenes import scene
from lyn_tf.pretrained.features import Features
from lyn_tf.review import intake, upkeep
from lyn_tf.review.proposing import common_tags
from lyn_tf.review.search import Search
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import read_collection
from lyn_tf.runs.of_folder import runs_at
from lyn_tf.transfer.index import SCANN_FROM

COUNT = 90


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_deep_siglip(tmp_path_factory.mktemp("siglip"), 1)


@pytest.fixture
def photos():
    write_scenes(Path("photos"), COUNT)
    return Path("photos")


def answer(card, label, value, how="grid"):
    return card | {"kind": "answer", "label": label, "value": value, "how": how}


def of_tag(kind, label, value):
    return {"kind": kind, "label": label, "value": value}


def test_a_bare_folder_gets_a_tag_by_name_which_is_taught_taken_written_and_undone(
    photos, encoder, capsys
):
    with in_session(photos, encoder=encoder) as client:
        assert client.get("/summary")["counts"] == [] and not (photos / ".lyn").exists()
        client.record(of_tag("never", "Red", False))
        said = {}
        for which in ("best", "unlikely"):
            cards = client.cards("Red", which, 20)
            said |= {card["image"]: "red" in scene(card["image"]).tags() for card in cards}
            client.record(rest=[answer(card, "Red", said[card["image"]]) for card in cards])
        assert set(said.values()) == {True, False}
        likely = {c["image"] for c in client.cards("Red") if c["confidence"] >= 0.5}
        assert client.record(of_tag("rest", "Red", True))["taken"] == ["Red"]

        preview = client.post("/writing/preview", key="a")
        assert preview["formats"] == {"tags": "xmp"} and not sidecars(photos)
        assert client.post("/writing/write", key="a")["count"] == preview["count"]
        accepted = {name for name, is_yes in said.items() if is_yes}
        assert sidecars(photos) == {name: {"Red"} for name in accepted | likely}
        assert sidecars(photos, "lyn:MachineTags").keys() == likely != set()
        assert client.http.post("/writing/write", json={"key": "a"}).status_code == 409
        assert client.post("/writing/undo")["removed"] == preview["count"] and not sidecars(photos)

    # The commands go on from the same answers.
    assert main(["apply", "photos", "--encoder", encoder, "--to", "xmp", "--write"]) == 0
    assert len(sidecars(photos).keys() ^ (accepted | likely)) <= 2
    assert main(["review", "photos", "--export", "said.csv"]) == 0
    assert "(the likely pictures),Red,accept" in Path("said.csv").read_text()
    run = lyn_tf.fit(lyn_tf.Config(data=photos, task="tags", encoder=encoder, export=False))
    assert Run(run).shipped().tags.forms == ("Red",)


def test_an_answer_after_the_preview_stops_the_write(photos, encoder):
    with in_session(photos, encoder=encoder) as client:
        card = client.get("/picture")
        client.record(answer(card, "one", True, "typed"))
        client.post("/writing/preview", key="a")
        client.record(answer(card, "two", True, "typed"))
        assert client.http.post("/writing/write", json={"key": "a"}).status_code == 409
        assert not sidecars(photos)


def test_the_page_follows_new_renamed_and_deleted_files_and_keeps_the_answers(photos, encoder):
    with in_session(photos, encoder=encoder) as client:
        card = client.get("/picture")
        client.record(answer(card, "kept", True, "typed"))
        (photos / card["image"]).rename(photos / "renamed.png")
        (photos / "scene001.png").unlink()
        for name in ("new1.png", "new2.png"):
            (photos / name).write_bytes(scene(name).draw())
        (photos / "broken.jpg").write_bytes(b"no picture")
        eventually(lambda: client.get("/picture")["total"] == COUNT + 1)
        assert client.grid("kept", "having") == ["renamed.png"]
        others = set(client.grid("kept", "unlikely"))
        assert {"new1.png", "new2.png"} < others and "scene001.png" not in others


def test_a_large_folder_opens_on_its_last_tagger_and_then_fits_anew(photos, encoder, monkeypatch):
    for module in (intake, upkeep):
        monkeypatch.setattr(module, "FIRST_KNOWN", 20)
    given, suggester = [], upkeep.TagSuggester
    monkeypatch.setattr(upkeep, "TagSuggester", lambda *x: given.append(x[-1]) or suggester(*x))
    for tags in (["one"], ["one", "two"]):
        Collection(photos, encoder=encoder).add_tags(*tags)
        with in_session(photos, encoder=encoder) as client:
            assert [row["label"] for row in client.get("/picture")["rows"]] in (tags, tags[::-1])
    assert [model.tags.forms for model in given if model] == [("one",)]


def test_the_store_has_one_vector_a_picture_and_a_search_finds_a_copy(photos, encoder, capsys):
    shutil.copy(photos / "scene007.png", "query.png")
    words = ["search", "photos", "--encoder", encoder, "--cache-dir", "cache", "--top", "3"]
    assert main([*words, "--like", "query.png", "--json"]) == 0
    first, *others = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == {"image": "photos/scene007.png", "score": 1.0} and len(others) == 2
    shapes = [np.load(path).shape for path in Path("cache").glob("features/*/*/*/rows.npy")]
    assert sum(shape[0] for shape in shapes) == COUNT and {shape[1] for shape in shapes} == {1}

    assert main([*words[:2], "a red circle", *words[2:]]) == 0
    scores = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    for wrong, message in [
        ([], "nothing to search for"),
        (["--like", "gone.png"], "no such picture"),
        (["--like", f"{encoder}/config.json"], "give another picture"),
    ]:
        assert main([*words, *wrong]) == 2 and message in capsys.readouterr().err
    assert not (photos / ".lyn").exists()


def test_a_large_search_gives_what_a_plain_one_does():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(SCANN_FROM, 24)).astype(np.float16)
    examples = [Example(str(n), "", (), picture=n.to_bytes(4)) for n in range(len(vectors))]
    search, query = Search(examples, Features.from_array(vectors), None), rng.normal(size=24)
    cosines = vectors.astype(float) @ query / np.linalg.norm(vectors.astype(float), axis=1)
    found = [int(example.name) for example, _ in search.find("", query, 30)]
    assert found == np.argsort(-cosines)[:30].tolist()
    with pytest.raises(LynError, match="knows no words"):
        search.find("a dog", None, 1)


@pytest.mark.slow
@pytest.mark.ci
def test_the_captioner_learns_from_ten_captions_once_and_is_found_again(photos, encoder):
    settings = {"encoder": encoder, "language_model": write_smolvlm("vlm"), "cache_dir": "cache"}

    def wait_for(remark):
        eventually(lambda: client.get("/status")["remark"].startswith(remark))

    def models():
        return [Run(path).shipped() for path in sorted(Path("cache").glob("libraries/*/*/run"))]

    with in_session(photos, task="caption", **settings) as client:
        wait_for("It learns your style once 10")
        cards = client.get("/worth-asking", count=10)
        client.record(*(answer(card, f"A kite, {card['image']}.", True, "typed") for card in cards))
        wait_for("Learning your style from 10")
        eventually(lambda: not client.get("/status")["remark"])
        assert [len(model.training_examples) for model in models()] == [0, 10]
        eventually(lambda: not client.get("/picture")["pending"])
    with in_session(photos, task="caption", **settings) as client:
        assert not client.get("/status")["remark"] and len(models()) == 2
    assert not list(Path("cache").rglob("*.jpg"))


def test_the_built_in_names_are_a_few_hundred_and_distinct():
    names = [name.casefold() for name in common_tags().forms]
    assert 200 < len(set(names)) == len(names) < 500


@pytest.mark.parametrize(
    ("file", "text", "tags", "captions"),
    [
        ("a.csv", "image,tag\n{name},dog\n", ("dog",), ()),
        (
            "a.csv",
            "image,caption\n{name},A dog runs on a beach.\n",
            (),
            ("A dog runs on a beach.",),
        ),
        ("a.csv", "image,caption,tags\n{name},A dog is here.,dog\n", ("dog",), ("A dog is here.",)),
        ("scene000.txt", "dog, sand", ("dog", "sand"), ()),
        ("scene000.txt", "A dog runs on a beach.", (), ("A dog runs on a beach.",)),
        ("2019 Rome/notes.md", "", (), ()),
    ],
)
def test_each_task_reads_only_its_own_labels(file, text, tags, captions):
    write_scenes((path := Path("photos", file)).parent, 2)
    path.write_text(text.format(name="scene000.png"))
    for run, expected in zip(runs_at("photos"), (tags, captions), strict=True):
        dataset = read_collection(run).as_read
        assert [e.annotations for e in dataset.examples] == [expected] * bool(expected)
        assert len(dataset.examples) + len(dataset.unlabelled) == 2


def test_a_tagger_is_trained_and_exported_from_names_alone(photos, encoder, capsys):
    words = ["train", "--data", "photos", "--task", "tags", "--encoder", encoder, "--out", "run"]
    assert main(words) == 2 and "found no annotations" in capsys.readouterr().err
    Path("names.txt").write_text("red\nblue\nsquare\n")
    assert main([*words, "--extra-tags", "names.txt", "--with-examples"]) == 0
    pictures = sorted(photos.glob("*.png"))[:4]
    ours, theirs = (lyn_tf.load(each).predict(pictures) for each in ("run", "saved_models/run"))
    for one, other in zip(ours, theirs, strict=True):
        assert sorted(one.tags) == ["blue", "red", "square"]
        assert sorted(one.confidences) == pytest.approx(sorted(other.confidences), abs=0.02)
    assert main(["update", "run"]) == 0 and "Nothing is new" in capsys.readouterr().out
