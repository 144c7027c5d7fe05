"""`lyn order`, and the file that holds a model."""

import json
from pathlib import Path

import numpy as np
import pytest
from baselines.grammar.samples import conllu, phrase, ranked_texts, trained

from lyn_tf.app.cli import main
from lyn_tf.baselines.grammar.ordering import ORDERERS, storage
from lyn_tf.core.errors import LynError

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def order(capsys):
    Path("a.conllu").write_text(conllu(ranked_texts()))
    Path("b.conllu").write_text(conllu(["big red box"] * 2 + ["wooden old box", "qqq zzz box"]))

    def run(words, status=0):
        assert main(["order", *words.split()]) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize("kind", ORDERERS)
def test_train_sort_and_evaluate(order, kind):
    summary = json.loads(order(f"train a.conllu --kind {kind.upper()} --out m/m.json --json").out)
    assert summary == {"model": str(Path("m/m.json")), "kind": kind, "phrases": 24 + 32 + 16}
    assert order("sort m/m.json wooden, red,big --noun box") == ("big red wooden box\n", "")
    stored = json.loads(order("evaluate b.conllu --model m/m.json --json").out)
    assert stored["models"][kind]["accuracy"] == (1 + 1 + 0 + 0.5) / 4
    assert stored["models"][kind]["by_type"] == stored["models"]["chance"]["accuracy"] == 0.5
    fresh = order(f"evaluate b.conllu --train a.conllu --kind {kind} {kind} --json")
    assert json.loads(fresh.out) == stored


def test_a_tie_is_told(order):
    order("train a.conllu")
    said = order("sort order.json zzz qqq")
    assert said.out == "qqq zzz\n" and "2 orders tie" in said.err
    found = json.loads(order("sort order.json zzz qqq --noun box --json").out)
    assert found == {"modifiers": ["qqq", "zzz"], "noun": "box", "ties": [["zzz", "qqq"]]}


def test_cross_validation_prints_a_row_for_each_model(order):
    title, _, _, *rows = order("evaluate a.conllu --folds 3").out.splitlines()
    assert title == "On 72 phrases, in 3 folds:"
    assert [row.split()[0] for row in rows] == ["chance", *ORDERERS]
    assert rows[0].split()[1] == f"{(24 / 2 + 32 / 6 + 16 / 24) / 72:.1%}"


def test_a_file_without_phrases_among_others_is_named(order):
    Path("c.conllu").write_text(conllu(["red box"]))
    assert "c.conllu: no noun has two modifiers" in order("train a.conllu c.conllu").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "required"),
        ("train missing.conllu", "missing.conllu: No such file"),
        ("train .", "is a folder"),
        ("train empty.txt", "empty.txt: no noun has two modifiers"),
        ("train a.conllu --out b.conllu", "b.conllu exists and is not an earlier model"),
        ("train a.conllu --kind crf", "invalid choice"),
        ("evaluate b.conllu", "10 folds need 10 sentences"),
        ("evaluate a.conllu --folds 1", "at least 2"),
        ("evaluate a.conllu --train ./a.conllu", "given twice"),
        ("evaluate a.conllu --train b.conllu --folds 3", "not allowed with"),
        ("evaluate a.conllu --model m.json --kind hmm", "leave out --kind"),
        ("sort m.json a b c d e f g", "7 modifiers are too many"),
        ("sort m.json ,", "no modifier is given"),
        ("sort a.conllu big red", "a.conllu is not a model"),
        ("sort big red", "big: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(order, words, message):
    order("train a.conllu --kind class --out m.json")
    Path("empty.txt").touch()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    said = order(words, status=2)
    assert message in said.err and said.err.count("\n") == 1 and not said.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("kind", ORDERERS)
def test_a_model_opens_with_the_very_same_scores(kind):
    model, path = trained(ORDERERS[kind], [*ranked_texts(), "naïve old box"]), Path("m.json")
    storage.save(model, path)
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True), "utf-16")
    phrases = list(map(phrase, ["big red box", "naïve zzz hat", "woolen 3-d box"]))
    np.testing.assert_array_equal(storage.load(path).scores(phrases), model.scores(phrases))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-50], "is damaged"),
        (lambda text: text.replace('"big", ', "", 1), "is damaged"),
        (lambda text: text.replace('"hmm"', '"class"'), "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": null'), "is damaged"),
        (lambda text: "[]", "not a model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(change, message):
    Path("m.json").write_text(change((STORED / "version-1-hmm.json").read_text()))
    with pytest.raises(LynError, match=rf"m\.json.*{message}"):
        storage.load(Path("m.json"))


@pytest.mark.parametrize("kind", ORDERERS)
def test_models_of_the_first_version_score_as_they_did(kind):
    """If this fails after a change to the features or the word classes, add a format version."""
    expected = json.loads((STORED / "version-1-scores.json").read_bytes())[kind]
    model = storage.load(STORED / f"version-1-{kind}.json")
    assert model.scores(list(map(phrase, expected))) == pytest.approx(list(expected.values()))
