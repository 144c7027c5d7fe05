"""The linear tagger, from a partly tagged folder to the export."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import answer, events, every_confidence, write_scenes
from published import write_siglip
from servers import b64, through_c_api

from lyn_tf import Config, LynError, evaluate, export, fit, load
from lyn_tf.app.cli import main
from lyn_tf.collection.decisions import Entry
from lyn_tf.data.scenes import scene
from lyn_tf.data.text import Tags
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.registry import LINEAR, METHODS
from lyn_tf.tags.labels import with_extra_tags
from lyn_tf.tags.linear.learners import chosen_trial
from lyn_tf.tags.linear.ops import largest
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.linear.trials import trials_of
from lyn_tf.tags.suggesting import TagSuggester

GUIDE = Path(__file__).parents[2] / "docs/tags.md"
SMALL = {"task": "tags", "max_images": 40, "export": False, "tune": False, "xla": False}


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    """The folder in which the guide's commands ran. Two thirds of its pictures have one tag."""
    folder, rng = tmp_path_factory.mktemp("guide"), np.random.default_rng(0)
    names = list(write_scenes(folder / "photos", 450))
    shown = {name: rng.choice(scene(name).tags()) for name in names[:300]}
    with (folder / "photos/tags.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "tag"), *shown.items()])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for line in re.search(r"```sh\n(.*?)```", GUIDE.read_text("utf-8"), re.S)[1].splitlines():
            words = shlex.split(line)[1:]
            assert main(words + ["--encoder", "builtin"] * (words[0] == "train")) == 0
    return folder, shown


def test_the_guide_ends_in_new_suggestions_that_are_mostly_true(guided):
    folder, shown = guided
    rows = rows_of(folder / "suggested.csv")
    assert all(float(r["confidence"]) >= 0.8 and r["tag"] != shown.get(r["image"]) for r in rows)
    assert len({row["image"] for row in rows} - shown.keys()) > 20
    assert np.mean([row["tag"] in scene(row["image"]).tags() for row in rows]) > 0.7


def test_the_run_its_export_and_numpy_agree(guided):
    run, data = Run(guided[0] / "runs/tags"), scene("new").draw()
    (expected,) = load(run.path, beam_size=100).predict([data])
    served, encoded = through_c_api(
        export(run.path, "whole", with_examples=True),
        [
            ("serving_default", {"image": [b64(data), b64(b"no image")]}),
            ("encode", {"image": [b64(data)]}),
        ],
    )
    assert served["tags"][0] == list(expected.tags[:20]) and sum(expected.scores) == pytest.approx(
        1
    )
    wanted = [expected.confidences[:20], [0] * 20]
    np.testing.assert_allclose(served["confidences"], wanted, atol=1e-4)
    run = run.shipped()
    tagger = LinearTagger.from_arrays(run.best())
    (theirs,) = tagger.confidences(tagger.space(np.array(encoded["features"])[:, 0]))
    ids = [run.tags.ids[tag] for tag in expected.tags]
    np.testing.assert_allclose(expected.confidences, theirs[ids], atol=1e-4)
    assert "tagged pictures: a picture has about" in (
        guided[0] / "saved_models/tags/1/README.md"
    ).read_text("utf-8")


def test_a_tag_is_scored_in_any_letter_case(guided):
    scores = load(guided[0] / "runs/tags").score([scene("new").draw()] * 3, ["red", "RED", "kite"])
    assert scores[0] == scores[1] > scores[2] == 0


def test_a_picture_with_nothing_to_tag_gets_no_tag(guided):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3))
    (found,) = load(guided[0] / "runs/tags").predict([noise])
    assert found.tags and not found.above(0.1).tags


def test_tuning_keeps_the_best_try_and_every_method_gets_as_many(guided):
    linear = [method for method in METHODS.values() if LINEAR in method.taggers and method.tag_loss]
    assert {len(trials_of(method.tag_loss, method.borrows)) for method in linear} == {6}
    run = Run(guided[0] / "runs/tags")
    tuning = json.loads((run.path / "tuning.json").read_bytes())
    best = max(tuning["trials"], key=lambda trial: trial[tuning["goal"]])
    assert vars(chosen_trial(run)).items() < best.items()
    assert len(events(run.path)[f"validation/{tuning['goal']}"]) == 6
    assert len(run.best()["linear/collection"]) == len(run.training_examples) + 150


def test_answers_teach_the_suggester_and_a_rejected_tag_is_not_suggested_again(capsys):
    fitted = fit(Config(**SMALL | {"max_images": 120}, labelled_images=40, annotations_per_image=1))
    model = TagSuggester(run := Run(fitted), open_collection(run, surveys=True))
    true = np.array([[tag in scene(e.name).tags() for tag in model.tags] for e in model.examples])
    held_out = np.array([example.split == "test" for example in model.examples])
    before, asked = (
        np.square(every_confidence(model) - true)[held_out].mean(),
        model.worth_asking(400),
    )
    assert len(set(asked)) == 400 and not held_out[[picture for picture, _ in asked]].any()
    pairs = [
        (model.examples[picture], model.tags[tag], true[picture, tag]) for picture, tag in asked
    ]
    answer(fitted, [(example.name, tag, bool(yes)) for example, tag, yes in pairs])
    model = TagSuggester(run, open_collection(run))
    assert np.square(every_confidence(model) - true)[held_out].mean() < before
    assert "yes or no answers" in model.scale and not {*asked} & {*model.worth_asking(400)}

    example, tag, _ = next(pair for pair in pairs if not pair[2])
    Path("moved.png").write_bytes(example.read())
    capsys.readouterr()
    assert main(["predict", str(fitted.run), "moved.png", "--min-confidence", "0", "--json"]) == 0
    left_out = set(model.tags) - set(json.loads(capsys.readouterr().out)["tags"])
    assert tag in left_out and not left_out & set(scene(example.name).tags())


def test_a_tag_without_an_example_is_found_by_its_name(tmp_path):
    Path("names.txt").write_text("RED\r\n\r\nsea_lion\r\n", "utf-16")
    settings = SMALL | {"encoder": str(write_siglip(tmp_path / "model")), "extra_tags": "names.txt"}
    fitted = fit(Config(**settings, method="zero-shot"))
    found = load(fitted, beam_size=100).predict([scene(name).draw() for name in "ab"])
    assert {"red", "sea_lion"} < set(found[0].tags) and "RED" not in found[0].tags
    assert len({each.confidences[each.tags.index("sea_lion")] for each in found}) == 2
    assert 0 < evaluate(fitted, metrics=["map"])["map"] < 1
    Path("names.txt").write_text("walrus")
    with pytest.raises(LynError, match="without the tag 'walrus'"):
        fit(Config(**settings, method="zero-shot"))


def test_fully_tagged_pictures_set_the_scale_and_the_last_fit_takes_every_split(capsys):
    names = list(write_scenes(Path("set"), 60))
    rows = [(n, t) for at, n in enumerate(names) for t in scene(n).tags()[: 9 if at < 12 else 1]]
    with Path("set/tags.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "tag"), *rows])
    Path("whole.txt").write_text("\n".join(name.upper() for name in names[:12]))
    settings = SMALL | {"data": "set", "encoder": "builtin", "max_images": None}
    first = fit(Config(**settings, fully_tagged="whole.txt", final_fit=True, out="first"))
    shipped = LinearTagger.from_arrays(Run(first).shipped().best())
    assert shipped.space.tagged == 60 and "12 fully tagged pictures" in shipped.scale.source

    second = fit(Config(**SMALL, init_from=first, epochs=8))
    assert Run(second).best()["linear/tagged"] == 40 + len(Run(first).training_examples)
    assert "no use for --epochs" in capsys.readouterr().err
    Path("whole.txt").write_text("scene000.png\nlost.png")
    with pytest.raises(LynError, match=r"whole\.txt, line 2: 'lost\.png' names no picture"):
        fit(Config(**settings, fully_tagged="whole.txt"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "zero-shot"}, "needs the tags' names"),
        ({"tagger": "mlp", "tags_per_image": 3}, "--tags-per-image is for the linear tagger"),
        ({"tagger": "linear", "method": "augment"}, "give --tagger mlp"),
        ({"task": "caption", "tags_per_image": 3}, "is for tags"),
    ],
)
def test_what_cannot_be_done_is_refused(settings, message):
    with pytest.raises(LynError, match=message):
        fit(Config(**SMALL | settings))


def test_a_method_that_needs_the_mlp_gets_it_unasked():
    fitted = fit(Config(**SMALL, method="augment", units=8, epochs=1))
    (found,) = load(fitted).predict([scene("new").draw()])
    assert Run(fitted).config.tagger == "mlp" and found.tags and not found.confidences


def test_a_list_of_names_on_one_line_is_refused():
    Path("names.txt").write_text("sky\ncat, dog, bird, fish\n")
    with pytest.raises(LynError, match="line 2 is not one tag"):
        with_extra_tags(Tags([]), Config(task="tags", extra_tags="names.txt"))


@pytest.mark.parametrize("tags", ["a", "aba"])
def test_a_set_too_small_to_tune_trains_anyway(tags):
    names = list(write_scenes(Path("set"), len(tags) + 2))
    rows = zip(names, [*tags, "unseen", "b"], ["train"] * len(tags) + ["val", "test"], strict=True)
    with Path("set/tags.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "tag", "split"), *rows])
    fitted = fit(Config(data="set", task="tags", encoder="builtin", export=False))
    assert set(load(export(fitted)).predict([scene("new").draw()])[0].tags) == set(tags)


@pytest.mark.parametrize("how", ["typed", "import"])
def test_typing_the_true_tags_of_some_pictures_and_one_false_floods_nothing(how):
    fitted = fit(
        Config(**SMALL | {"max_images": 200}, labelled_images=100, annotations_per_image=1)
    )
    model = TagSuggester(run := Run(fitted), collection := open_collection(run, surveys=True))
    true = np.array([[tag in scene(e.name).tags() for tag in model.tags] for e in model.examples])
    before = np.square(every_confidence(model) - true).mean()
    typed = [e for e in model.examples if e.split == "train" and not e.annotations][:30]
    collection.record(
        [
            Entry("answer", e.picture, e.name, x, True, how)
            for e in typed
            for x in scene(e.name).tags()
        ]
    )
    false = next(tag for tag in model.tags if tag not in scene(typed[0].name).tags())
    collection.record([Entry("answer", typed[0].picture, typed[0].name, false, False, how)])
    after = every_confidence(TagSuggester(run, collection))[:, : true.shape[1]]
    assert np.square(after - true).mean() < before and true[after >= 0.7].mean() > 0.7


@pytest.mark.parametrize("columns", [7, 640, 1003])
@pytest.mark.parametrize("count", [1, 4, 7])
def test_the_largest_of_a_row_are_those_that_sorting_finds(columns, count):
    rows = np.random.default_rng(0).normal(size=(50, columns))
    rows[0, -1] = rows[1, 0] = 9
    np.testing.assert_array_equal(
        np.sort(largest(rows, count)), np.sort(rows.argsort()[:, -count:])
    )
