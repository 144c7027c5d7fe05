"""The audit finds planted faults, and leaves alone what only looks like one."""

import csv
import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import answer
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from scipy import sparse

from lyn_tf import Config, fit
from lyn_tf.app.cli import main
from lyn_tf.data import Example
from lyn_tf.data.scenes import scene
from lyn_tf.methods.likeness import centered
from lyn_tf.review.audit import evidence, labels
from lyn_tf.review.audit.duplicates import duplicates
from lyn_tf.review.audit.labels import audit_captions, audit_tags
from lyn_tf.review.auditing import audit

WIDTH = 24
THINGS = ["coral", "house", "tiger", "beach", "sunset", "bridge"]
RARE = ["horse", "zebra", "ant", "bee", "cow", "dog", "elk", "fox", "gnu", "hen"]
CENTERS = dict(zip(THINGS + RARE, 4 * np.eye(WIDTH), strict=False))


def collection(pictures):
    """Examples and features, from pairs of what a picture shows and the labels that it has."""
    examples = [
        Example(f"p{n}", "train", tuple(said), content=hashlib.sha256(b"%d" % n).digest())
        for n, (_, said) in enumerate(pictures)
    ]
    noise = np.random.default_rng(0).normal(0, 0.4, (len(pictures), WIDTH))
    return examples, np.array([CENTERS[shown] for shown, _ in pictures]) + noise


def right(each=12):
    return [(thing, [thing]) for thing in THINGS for _ in range(each)]


def no_names(terms):
    return np.zeros((len(terms), WIDTH))


def true_names(terms):
    return np.array([CENTERS.get(term, np.zeros(WIDTH)) / 4 for term in terms])


def listed(found, kind):
    return [each for each in sorted(found, key=lambda f: -f.score) if each.kind == kind]


@pytest.mark.parametrize("block", [labels.BLOCK, 80])
def test_only_the_swapped_tags_are_listed(block, monkeypatch):
    monkeypatch.setattr(labels, "BLOCK", block)
    pictures = [("coral", ["tiger"]), ("beach", ["beach", "bridge"]), *right(25)]
    found = audit_tags(*collection(pictures), no_names)
    assert {(each.image, each.label) for each in found} == {("p0", "tiger"), ("p1", "bridge")}


def test_names_tell_a_wrong_rare_tag_from_a_right_one():
    """Each rare thing is in one picture, beside a common thing."""
    examples, vectors = collection([(THINGS[n % 6], [tag]) for n, tag in enumerate(RARE)] + right())
    vectors[: len(RARE)] += 3 * true_names([RARE[1], *RARE[1:]])  # the first shows the wrong one
    assert [each.label for each in audit_tags(examples, vectors, true_names)] == RARE[:1]
    assert [each.label for each in audit_tags(examples, vectors, no_names)] != RARE[:1]


def loosely_named(extra):
    """Pictures whose names are only a hint, as a text tower's are, after some `extra` ones."""
    pictures = extra + [(thing, [thing]) for thing in THINGS + RARE[2:] for _ in range(6)]
    examples, vectors = collection(pictures)
    return examples, vectors + np.random.default_rng(1).normal(0, 0.8, vectors.shape)


@pytest.mark.parametrize("real", [0, 3])
def test_a_repeated_mistake_does_not_excuse_itself(real):
    mistaken = [(thing, [thing, "horse"]) for thing in THINGS]
    found = audit_tags(*loosely_named(mistaken + [("horse", ["horse"])] * real), true_names)
    first = listed(found, "mismatch")[:6]
    assert {(each.image, each.label) for each in first} == {(f"p{n}", "horse") for n in range(6)}
    assert first[0].reason == f'It does not seem to fit 6 of the {6 + real} pictures with "horse".'


def test_a_private_name_and_a_common_tag_that_no_picture_shows_are_no_repeated_mistakes():
    called_zebra = [("horse", ["zebra"])] * 6
    assert "zebra" not in {f.label for f in audit_tags(*loosely_named(called_zebra), true_names)}
    anywhere = [(thing, [thing, "zebra"]) for thing in THINGS * 10]
    found = audit_tags(*loosely_named(anywhere), true_names)
    assert sum(each.label == "zebra" for each in found) < len(anywhere) / 10


def test_copies_of_a_picture_do_not_vouch_for_its_tag():
    examples, vectors = collection([("coral", ["tiger"]), *right()])
    copies = [Example(f"c{n}", "train", ("tiger",), content=examples[0].content) for n in range(9)]
    found = audit_tags(examples + copies, np.vstack([vectors, vectors[[0] * 9]]), no_names)
    assert {each.image for each in found} == {"p0", *(copy.name for copy in copies)}


def test_a_swapped_caption_is_listed_with_the_word_that_fits_least():
    pictures = [(shown, [f"A nice view of the {thing}.", "..."]) for shown, (thing,) in right()]
    (found,) = audit_captions(*collection([("coral", ["A nice tiger."]), *pictures]), no_names)
    assert (found.image, found.label) == ("p0", "A nice tiger.")
    assert found.reason == "What fits least: tiger, nice."


@pytest.mark.parametrize("source", [0, 5], ids=["own", "moved"])
def test_measures_equal_those_of_data_without_the_label(source):
    examples, vectors = collection(right(4))
    has = np.array([[thing in e.annotations for thing in THINGS] for e in examples], "f")
    term, points = has[source].argmax(), centered(vectors).astype(float)
    measure = evidence.Evidence(vectors, sparse.csr_array(has), no_names(THINGS))
    found = dict(
        zip(evidence.MEASURES, measure(*np.array([[0], [term], [source]]))[0], strict=True)
    )

    others = points[[at for at in np.flatnonzero(has[:, term]) if at != source]]
    assert found["log_count"] == pytest.approx(np.log(4))
    closeness = np.exp(evidence.NEIGHBOR_SHARPNESS * others @ points[0])
    assert found["closest"] == pytest.approx(np.log1p(closeness.sum()), abs=1e-3)
    assert found["coherence"] == pytest.approx(
        2 * np.triu(others @ others.T, 1).sum() / 8, abs=1e-4
    )

    def ridge(rows, holders):
        penalty = evidence.RIDGE * len(points) / WIDTH * np.eye(WIDTH)
        return np.linalg.solve(rows.T @ rows + penalty, (holders - points.mean(0)).sum(0))

    spread = (points @ ridge(points, points[has[:, term] > 0])).std()
    assert found["ridge"] == pytest.approx(points[0] @ ridge(points[1:], others) / spread, abs=1e-3)


def test_spellings_point_to_the_usual_one():
    variants = {"Coral": "coral", "corals": "coral", "beaches": "beach", "sun set": "sunset"}
    variants |= {"Sun_Sets": "sunset", "tigér": "tiger", "brigde": "bridge", "huose": "house"}
    others = ["horse", "c++", "c#", "img 1 2", "img 12", "img_13", "is", "i", "か", "が"]
    pictures = [(usual, [tag]) for tag, usual in variants.items()] + [("horse", others)]
    found = audit_tags(*collection(pictures + right()), no_names)
    assert {each.label: each.other for each in listed(found, "spelling")} == variants
    assert not {each.label for each in listed(found, "mismatch")} & variants.keys()


def test_fused_tags_are_listed_but_not_numbers_or_a_hierarchy():
    fused = ["a; b", "coral, reef", "coral/beach", "Paris, France"]
    found = audit_tags(*collection([("coral", [*fused, "1,000", "AC/DC"]), *right()]), no_names)
    assert [each.label for each in listed(found, "fused")] == fused
    levels = [(thing, [f"coral|{thing}"]) for thing in THINGS[1:]]
    assert not listed(audit_tags(*collection(levels + right()), no_names), "fused")


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.text("ab ;,S", max_size=4), min_size=1, max_size=3), min_size=9, max_size=14
    ),
    st.booleans(),
)
def test_any_labels_give_scores_from_0_to_1(said, all_alike):
    examples, vectors = collection([("coral", labels) for labels in said])
    for check in (audit_tags, audit_captions):
        found = check(examples, np.ones_like(vectors) if all_alike else vectors, no_names)
        assert all(0 < each.score <= 1 for each in found)


def test_edited_copies_are_duplicates_and_other_pictures_are_not():
    def texture(seed):
        cells = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
        return Image.fromarray(cells).resize((200, 160), Image.Resampling.BICUBIC)

    def example(name, split, picture):
        picture.save(file := io.BytesIO(), "JPEG", quality=60)
        return Example(name, split, (), file.getvalue, content=file.getvalue())

    examples = [
        example("cropped", "test", texture(0).crop((0, 12, 184, 160))),
        example("a", "train", texture(0)),
        example("b", "val", texture(1)),
        example("darker", "val", ImageEnhance.Brightness(texture(1).reduce(2)).enhance(0.7)),
        example("c", "train", texture(2)),
        example("same", "test", texture(2)),
        example("white", "train", Image.new("RGB", (50, 50), "white")),
        example("gray", "test", Image.new("RGB", (50, 50), "gray")),
    ]
    everyone = np.array([np.delete(range(8), place) for place in range(8)])
    found = listed(duplicates(examples, np.ones((8, 1)), everyone), "duplicate")
    assert [(f.image, f.other) for f in found] == [("same", "c"), ("cropped", "a"), ("darker", "b")]
    assert found[0].score == 1 and found[1].score > 0.8 > found[2].score


def test_the_command_lists_faults_until_they_are_answered(capsys):
    names = [f"scene{number:03}.png" for number in range(120)]
    drawn = {name: scene(name).draw() for name in names}
    tags = {name: [scene(name).first.color, scene(name).second.color] for name in names}
    wrong = min({"red", "blue", "green"} - set(tags[names[0]]))
    tags[names[0]].append(wrong)
    tags[names[1]].append("=1; 2")
    shouted = tags[names[3]][0] = tags[names[3]][0].upper()
    drawn["twin.png"], tags["twin.png"] = drawn[names[2]], tags[names[2]]
    splits = dict.fromkeys(names, "train") | dict.fromkeys([*names[-9:], "twin.png"], "val")
    for name, data in drawn.items():
        Path(name).write_bytes(data)
    rows = ({"image": name, "tags": tags[name], "split": splits[name]} for name in drawn)
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    quick = {"method": "frequency", "encoder": "builtin", "export": False, "xla": False}
    fit(Config(**quick, task="tags", data="labels.jsonl", out="run"))

    assert main(["audit", "run", "--json", "--csv", "found.csv"]) == 0
    found = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [each["score"] for each in found] == sorted((f["score"] for f in found), reverse=True)
    first = {each["kind"]: (each["image"], each["label"]) for each in reversed(found)}
    assert first == {
        "duplicate": ("twin.png", ""),
        "fused": (names[1], "=1; 2"),
        "mismatch": (names[0], wrong),
        "spelling": (names[3], shouted),
    }
    with Path("found.csv").open(encoding="utf-8-sig") as file:
        table = [row["label"] for row in csv.DictReader(file)]
    assert len(table) == len(found) and "'=1; 2" in table
    assert main(["audit", "run", "--kind", "fused"]) == 0
    assert f'fused      {names[1]}: "=1; 2"' in capsys.readouterr().out
    assert main(["audit", "run", "--csv", "labels.jsonl"]) == 2

    said = [(names[0], wrong, True), (names[1], "=1; 2", False)]
    answer("run", said)
    assert {(each.image, each.label) for each in audit("run")}.isdisjoint(a[:2] for a in said)
