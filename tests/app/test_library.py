"""`lyn_tf.Collection`, `embed` and `score`, and the commands that do without TensorFlow."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import write_scenes
from review.reviews import HOSTILE, sidecars

from lyn_tf import Collection, Config, LynError, Result, Results, fit, load
from lyn_tf.core.files import cache_folder
from lyn_tf.data.scenes import scene
from lyn_tf.tags import current

NAMES = [f"scene{number:03}.png" for number in range(80)]


@pytest.fixture
def photos():
    """Thirty pictures have their tags as answers."""
    write_scenes(Path("photos"), len(NAMES))
    photos = Collection("photos", encoder="builtin")
    for tag in {tag for name in NAMES[:30] for tag in scene(name).tags()}:
        photos.answer([name for name in NAMES[:30] if tag in scene(name).tags()], tag)
    return photos


def test_the_loop_goes_from_answers_to_sidecars_and_back(photos):
    first = (suggested := photos.suggest("RED"))[0]
    assert {row.label for row in suggested} == {"red"} and first.path.samefile(
        f"photos/{first.image}"
    )
    assert sum("red" in scene(row.image).tags() for row in suggested) > 0.7 * len(suggested) > 2
    assert [row.score for row in suggested] == sorted((x.score for x in suggested), reverse=True)
    photos.answer(first, is_true=False)
    photos.take_rest("red")
    likely = {row.image for row in photos.suggest("red")}
    assert first.image not in likely

    planned = photos.plan()
    assert not sidecars(Path("photos")) and list(photos.write()) == list(planned)
    assert sidecars(Path("photos"), "lyn:MachineTags") == {name: {"red"} for name in likely}
    assert sidecars(Path("photos"))[NAMES[0]] == set(scene(NAMES[0]).tags())
    assert {row.note for row in photos.undo()} == {"removed"} and not sidecars(Path("photos"))


def test_a_tag_is_one_however_it_is_typed(photos):
    photos.add_tags("Sea  Lion", "sea lion ")
    photos.answer(NAMES[50], " SEA LION")
    assert [row.label for row in photos.write() if row.image == f"{NAMES[50]}.xmp"] == ["Sea Lion"]


def test_subfolders_are_tags_only_if_that_is_asked_for(capsys):
    for folder in ("Holiday", "misc"):
        write_scenes(Path("albums", folder), 12 + len(folder))
        Path("albums", folder, NAMES[0]).write_bytes(scene(folder).draw())
    assert not Collection("albums", encoder="builtin").suggest(min_confidence=0)
    assert "--labels-from folders" in capsys.readouterr().err
    asked = Collection("albums", encoder="builtin", labels_from="folders")
    assert {row.label for row in asked.suggest(min_confidence=0)} == {"Holiday", "misc"}


def test_one_rejection_changes_few_suggestions(photos):
    before = {(row.image, row.label) for row in photos.suggest()}
    photos.answer(NAMES[50], "red", is_true=False)
    assert len(before ^ {(row.image, row.label) for row in photos.suggest()}) < len(before) / 4


def test_the_tagger_is_fitted_once_for_each_state_of_the_answers_and_files(photos, monkeypatch):
    fits, tagger_of = [], current.tagger_of
    monkeypatch.setattr(current, "tagger_of", lambda *x: fits.append(1) or tagger_of(*x))
    changes = [
        lambda: None,
        lambda: photos.answer(NAMES[50], "red", is_true=False),
        lambda: photos.answer(NAMES[50], "red"),
        lambda: photos.answer(Result(NAMES[51], "red")),
        lambda: Path("photos/new.png").write_bytes(scene("new.png").draw()),
        lambda: Path("photos", NAMES[60]).write_bytes(scene("other.png").draw()),
    ]
    for change in changes:
        change()
        fits.clear()
        fresh = list(photos.suggest(min_confidence=0.1))
        assert fresh and list(photos.suggest(min_confidence=0.1)) == fresh and len(fits) == 1
    for kept in cache_folder(None).glob("taggers/*/*.npz"):
        kept.write_bytes(b"")
    assert list(photos.suggest(min_confidence=0.1)) == fresh and len(fits) == 2


def test_a_run_is_updated_and_audited(photos):
    config = Config(data="photos", task="tags", encoder="builtin", tune=False, export=False)
    run = Collection(fit(config))
    assert run.update() == 0
    run.answer(Path("photos", NAMES[40]), "kite")
    Path("photos/copy.png").write_bytes(Path("photos", NAMES[0]).read_bytes())
    assert run.update(allow_worse=True) == 1
    assert any(row.note.startswith("duplicate") and row.path.is_file() for row in run.audit())


def test_mistakes_are_refused_and_store_nothing(photos):
    before = list(photos.plan())
    for call, message in [
        (lambda: photos.answer([NAMES[50], "gone.png"], "kite"), "no picture 'gone.png'.*name$"),
        (lambda: photos.answer(NAMES[50]), "is empty"),
        (lambda: photos.write("pdf"), "unknown format"),
        (lambda: photos.suggest(min_confidence=80), "from 0 to 1"),
        (lambda: photos.search("a dog"), "knows no words"),
        (photos.update, "is no run"),
        (lambda: Collection("nowhere"), "nor a folder"),
    ]:
        with pytest.raises(LynError, match=message):
            call()
    assert list(photos.plan()) == before


def test_results_make_a_table_and_their_text_stays_text():
    write_scenes(Path(), 1)
    results = Results([Result(HOSTILE, HOSTILE, 0.5, path=Path(NAMES[0])), Result("gone.png")])
    assert results._repr_html_().count("<img") == 1 and "&lt;img" in results._repr_html_()
    table = results.to_pandas()
    assert table["image"].tolist() == [HOSTILE, "gone.png"] and table["score"][0] == 0.5


def test_commands_on_known_pictures_import_no_tensorflow(photos):
    fit(Config(data="photos", task="tags", encoder="builtin", tune=False, export=False, out="run"))
    Path("said.csv").write_text(f"image,label,decision\n{NAMES[50]},red,no\n")
    commands = [
        "review run --import said.csv",
        "review run --export all.csv",
        "apply run --to xmp --min-confidence 0.8",
        "predict run --new-only --csv new.csv",
    ]
    program = "import sys; from lyn_tf.app.cli import main; sys.modules['tensorflow'] = None; "
    program += "sys.exit(sum(main(line.split()) for line in sys.argv[1:]))"
    subprocess.run([sys.executable, "-c", program, *commands], check=True)
    assert len(Path("new.csv").read_text().splitlines()) > len(NAMES)


def test_a_run_and_its_export_embed_and_score_alike(tiny):
    pictures = [scene(name).draw() for name in NAMES[:3]]
    models = load(tiny), load(tiny.export)
    vectors = [model.embed(pictures) for model in models]
    np.testing.assert_allclose(*vectors, atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(vectors[0], axis=1), 1, atol=1e-4)
    for model in models:
        found = model.predict(pictures)
        scores = model.score(pictures, [each.captions[0] for each in found])
        np.testing.assert_allclose(scores, [each.scores[0] for each in found], atol=1e-2)
        for broken in (b"no picture", pictures[0][:60]):
            with pytest.raises(LynError, match="image 1"):
                model.score([pictures[0], broken], ["A square.", "A circle."])
        with pytest.raises(LynError, match="one for each image"):
            model.score(pictures, "abc")
