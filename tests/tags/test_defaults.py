"""What a library's owner gets with no flags."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import answer, every_confidence, write_scenes
from PIL import Image

from lyn_tf import Config, LynError, evaluate, export, fit, load
from lyn_tf.app.cli import main
from lyn_tf.app.updating import update
from lyn_tf.data.scenes import scene
from lyn_tf.review.auditing import audit
from lyn_tf.review.tags import TagReview
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.suggesting import TagSuggester

TAGS = {"task": "tags", "encoder": "builtin", "export": False, "xla": False}
TAGGED = 150
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="a manager">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:rs="http://www.metadataworkinggroup.com/schemas/regions/">
<dc:subject><rdf:Bag>{tags}</rdf:Bag></dc:subject>{face}
</rdf:Description></rdf:RDF></x:xmpmeta>"""
FACE = """<rs:Regions rdf:parseType="Resource"><rs:RegionList><rdf:Bag><rdf:li>
<rdf:Description rs:Name="Anna Berg" rs:Type="Face"/></rdf:li></rdf:Bag></rs:RegionList>
</rs:Regions>"""


def write_keywords(picture, tags):
    items = "".join(f"<rdf:li>{tag}</rdf:li>" for tag in tags)
    Path(f"{picture}.xmp").write_text(SIDECAR.format(tags=items, face=FACE * ("Anna Berg" in tags)))


def write_table(path, header, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def decide(run, *rows):
    write_table("said.csv", ("image", "label", "decision"), rows)
    assert main(["review", str(run), "--import", "said.csv"]) == 0


def suggester(run):
    return TagSuggester(Run(run), open_collection(Run(run), surveys=True))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two true keywords on each of some pictures. The names go with what is in the picture."""
    folder, rng = tmp_path_factory.mktemp("library"), np.random.default_rng(0)
    for name in list(write_scenes(folder / "photos", 240))[:TAGGED]:
        true = scene(name).tags()
        tags = [
            x + "s" * (x == "circle" and rng.random() < 0.3) for x in rng.choice(true, 2, False)
        ]
        tags += ["keepers"] * (rng.random() < 0.2)
        tags += ["Anna Berg"] * ("red" in true) + ["People|Omar"] * ("blue" in true)
        write_keywords(folder / "photos" / name, tags)
    fit(Config(**TAGS, data=folder / "photos", out=folder / "run"))
    return folder


@pytest.fixture
def library(trained):
    """A copy that may be changed."""
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    run = Run("run")
    for each in (run, run.shipped()):
        config = each.description.config.with_derived(data=str(Path("photos").absolute()))
        each.describe(
            type(each.description)(**vars(each.description) | {"config": config}), each.tags
        )
    return Run("run")


def test_a_keyword_of_held_out_pictures_alone_can_be_suggested(library):
    val, test = (library.splits.names[split][0] for split in ("val", "test"))
    write_keywords(f"photos/{test}", ["rare"])
    answer("run", [(val, "new", True)])
    assert {"rare", "new"} <= set(suggester("run").tags)
    assert update("run").in_use == 1
    (found,) = load("run", beam_size=100).predict([Path("photos", test)])
    assert {"rare", "new"} <= set(found.tags) and {"rare", "new"}.isdisjoint(Run("run").tags.forms)
    assert len(Run("run").shipped().training_examples) == TAGGED
    assert evaluate("run")["images"] == len(library.splits.names["test"])


@pytest.mark.slow
@pytest.mark.ci
def test_every_caption_trains_the_model_in_use_unless_the_data_has_splits():
    captions = {name: own[0] for name, own in write_scenes(Path("set"), 30).items()}
    small = {"data": "set", "encoder": "builtin", "export": False, "units": 8, "epochs": 1}
    write_table("set/labels.csv", ("image", "caption"), captions.items())
    run = Run(fit(Config(**small, decoding="beam", out="whole")))
    assert len(run.training_examples) < len(run.shipped().training_examples) == 30
    rows = zip(captions, captions.values(), ["train", "train", "val"] * 10, strict=True)
    write_table("set/labels.csv", ("image", "caption", "split"), rows)
    assert len(Run(fit(Config(**small, decoding="beam"))).shipped().training_examples) == 20


def test_most_pictures_get_a_likely_tag_that_is_true(library):
    assert (
        main(["predict", "run", "--unlabelled", "--min-confidence", "0.5", "--csv", "t.csv"]) == 0
    )
    rows = rows_of("t.csv")
    assert len({row["image"] for row in rows}) > 0.7 * (240 - TAGGED)
    assert np.mean([row["tag"].rstrip("s") in scene(row["image"]).tags() for row in rows]) > 0.6


def test_what_a_picture_cannot_show_is_left_alone_until_it_is_asked_for(library, capsys):
    unseen = {"keepers", "Anna Berg", "People|Omar"}
    assert (
        suggester("run").aside.keys() - {"stacked", "side by side"} == unseen
    )  # no places are seen
    picture = Path("photos/scene200.png")
    for model in (load("run", beam_size=100), load(served := export("run", "served"))):
        assert unseen.isdisjoint(model.predict([picture])[0].tags)
    stored = b"".join(path.read_bytes() for path in served.rglob("*") if path.is_file())
    assert b"Anna Berg" not in stored and b"circle" in stored

    decide("run", ("(any picture)", "anna berg", "accept"))
    capsys.readouterr()
    assert main(["predict", "run", str(picture), "--top", "50", "--json"]) == 0
    assert unseen & set(json.loads(capsys.readouterr().out)["tags"]) == {"Anna Berg"}
    assert (
        update("run").in_use == 1 and "No longer set aside: 'Anna Berg'" in capsys.readouterr().err
    )
    assert "Anna Berg" in load("run", beam_size=100).predict([picture])[0].tags


def test_the_audit_leaves_those_tags_alone_too(library):
    doubted = {each.label for each in audit("run") if each.kind == "mismatch"}
    assert doubted.isdisjoint({"keepers", "Anna Berg", "People|Omar"})


def test_a_level_of_a_pictures_own_hierarchy_is_not_new_to_it(library, capsys):
    write_keywords("photos/scene200.png", ["Shapes|Circle"])
    assert (
        main(["predict", "run", "photos/scene200.png", "--new-only", "--top", "50", "--json"]) == 0
    )
    found = json.loads(capsys.readouterr().out)["tags"]
    assert "square" in found and "circle" not in found


def test_training_names_the_tags_that_it_sets_aside_or_would_merge(library, capsys):
    fit(Config(**TAGS, data="photos", out="again", tune=False))
    said = capsys.readouterr().err
    assert [said.count(x) for x in ("'keepers'", "'People|Omar'", "'circles' and 'circle'")] == [
        1
    ] * 3


def test_tags_are_learned_as_one_once_the_user_agrees(library):
    assert suggester("run").same_tags() == [("circles", "circle")]
    decide("run", ("(Same as circle)", "circles", "accept"))
    model = suggester("run")
    assert "circles" not in model.tags and not model.same_tags()
    assert main(["predict", "run", "--new-only", "--top", "50", "--csv", "t.csv"]) == 0
    have_it = {example.name for example in model.examples if "circles" in example.annotations}
    assert have_it and have_it.isdisjoint(
        r["image"] for r in rows_of("t.csv") if r["tag"] == "circle"
    )
    assert main(["review", "run", "--export", "out.csv"]) == 0
    assert [*rows_of("out.csv")[0].values()] == ["(same as circle)", "circles", "accept"]
    decide("run", ("(same as circle)", "circles", "reject"))
    assert "circles" in suggester("run").tags


def test_writing_back_does_not_change_a_score(library):
    before = evaluate("run")
    assert main(["predict", "run", "--new-only", "--top", "2", "--csv", "t.csv"]) == 0
    suggested = [(row["image"], row["tag"]) for row in rows_of("t.csv")]
    decide("run", *((*pair, "accept") for pair in suggested[::2]))
    assert main(["apply", "run", "--to", "xmp", "--min-confidence", "0.3", "--write"]) == 0
    assert evaluate("run") == before

    assert update("run", allow_worse=True).in_use == 1
    evaluate("run")
    lines = (Run("run").evaluation("test") / "references.jsonl").read_text().splitlines()
    scored = {(x["image"], tag) for x in map(json.loads, lines) for tag in x["tags"]}
    assert scored and scored.isdisjoint(suggested[::2])


def test_predictions_that_were_pasted_into_a_table_are_no_references():
    names = list(write_scenes(Path("set"), 120))
    own = [(name, scene(name).tags()[at % 2]) for at, name in enumerate(names[:80])]
    write_table("set/tags.csv", ("image", "tag"), own)
    before = evaluate(run := fit(Config(**TAGS, data="set", tune=False)))
    assert main(["predict", str(run.run), "--new-only", "--top", "1", "--csv", "t.csv"]) == 0
    pasted = [(row["image"], row["tag"]) for row in rows_of("t.csv")]
    write_table("set/tags.csv", ("image", "tag"), own + pasted)
    assert evaluate(run) == before


@pytest.mark.slow
@pytest.mark.ci
def test_one_more_labelled_picture_gets_no_model_refused(library):
    for number in (1, 2, 3):
        name = f"scene{200 + number}.png"
        write_keywords(f"photos/{name}", scene(name).tags()[:1])
        assert update("run").in_use == number


def test_predict_apply_and_the_page_give_the_same_suggestions(library):
    model = suggester("run")
    said = [(model.examples[p].name, model.tags[t]) for p, t in model.worth_asking(60)]
    decide(
        "run",
        *((name, tag, "yes" if tag in scene(name).tags() else "no") for name, tag in said),
        ("scene230.png", "(any other tag)", "reject"),
        ("(any picture)", "square", "reject"),
    )
    assert main(["predict", "run", "--new-only", "--min-confidence", "0.5", "--csv", "p.csv"]) == 0
    words = ["--to", "csv", "--out", "a.csv", "--min-confidence", "0.5", "--write"]
    assert main(["apply", "run", *words]) == 0
    written = [row for row in rows_of("a.csv") if row["source"] == "machine"]
    review = TagReview(open_collection(library, surveys=True), suggester("run"), {})
    grids = (review.by_tag(tag, "best", 1000)["cards"] for tag in model.tags)
    cards = [card for grid in grids for card in grid if card["confidence"] >= 0.5]
    shown = {(card["image"], card["label"]): card["confidence"] for card in cards}
    assert len(shown) == review.summary()["left"] > 100
    for rows in (rows_of("p.csv"), written):
        found = {(row["image"], row["tag"]): float(row["confidence"]) for row in rows}
        assert found == pytest.approx(shown, abs=1e-3)


def test_resized_copies_stay_in_one_split():
    rng, rows = np.random.default_rng(0), []
    Path("set").mkdir()
    for number in range(40):
        picture = Image.open(io.BytesIO(scene(str(number)).draw())).convert("RGB")
        for side in (96, 128, 200):
            picture.resize((side, side)).save(f"set/{side}-{number}.jpg", quality=90)
            rows.append((f"{side}-{number}.jpg", f"tag{number % 10}"))
    write_table("set/tags.csv", ("image", "tag"), rng.permutation(rows))
    config = Config(**TAGS, data="set", tune=False, out="run")
    names = Run(fit(config)).splits.names
    numbers = [{name.split("-")[1] for name in part} for part in names.values()]
    assert sum(map(len, numbers)) == 40 and all(numbers)
    assert evaluate("run")["images"] == len(names["test"])
    assert fit(config).metrics and update("run").trained is None


def vectors_in(version):
    reader = tf.train.load_checkpoint(str(version / "variables/variables"))
    arrays = map(reader.get_tensor, reader.get_variable_to_shape_map())
    return [array for array in arrays if np.ndim(array) == 2]


def test_an_export_holds_no_pictures_vector_unless_it_is_asked_to(library):
    own = LinearTagger.from_arrays(library.shipped().best()).space.collection

    def found_in(version):
        tables = [each for each in vectors_in(version) if each.shape[1] == own.shape[1]]
        gaps = np.linalg.norm(own[:, None] - np.concatenate(tables), axis=2).min(1)
        return (gaps < 0.1 * np.linalg.norm(own, axis=1)).mean()

    private, whole = export("run", "served"), export("run", "served", with_examples=True)
    assert (found_in(private), found_in(whole)) == (0, 1)
    cards = [(version / "README.md").read_text() for version in (private, whole)]
    assert ["single images of the data" in card for card in cards] == [False, True]
    its_own = json.loads((library.evaluation("val-export") / "metrics.json").read_bytes())
    assert f"{its_own['map']:.4f}" in cards[0]

    model = suggester("run")
    found = load(private).predict([example.image for example in model.examples])
    pairs = zip(found, every_confidence(model), strict=True)
    gaps = [each.confidences[0] - row[model.tags.index(each.tags[0])] for each, row in pairs]
    assert np.abs(gaps).mean() < 0.1


def test_a_baseline_that_copies_examples_is_exported_only_on_request(capsys):
    fitted = fit(Config(task="tags", method="vote", max_images=20))
    assert fitted.export is None and "--with-examples" in capsys.readouterr().err
    with pytest.raises(LynError, match="would hold your training examples"):
        export(fitted)
    assert load(export(fitted, with_examples=True)).predict([scene("a").draw()])[0].tags
