"""What the review page's server answers, without a browser."""

import dataclasses
import io
import random
import time

import numpy as np
import pytest
from PIL import Image
from review import reviews
from review.reviews import (
    HOSTILE,
    LABELLED,
    NAMES,
    Tagger,
    Writer,
    collection_in,
    content,
    made_application,
    said,
    scenes,
)

from lyn_tf.collection.decisions import Entry
from lyn_tf.data.scenes import scene
from lyn_tf.methods.prediction import Prediction
from lyn_tf.review.captions import CaptionReview
from lyn_tf.review.coverage import Coverage


def entry(name, label, value, kind="answer"):
    return {"kind": kind, "content": content(name).hex(), "image": name, "label": label} | {
        "value": value
    }


class Client(reviews.Client):
    def __init__(self, *arguments, **options):
        super().__init__(made_application(*arguments, **options))

    def picture(self, name):
        for _ in range(500):
            if not (page := self.get("/picture", content=content(name).hex()))["pending"]:
                return {row["label"]: (row["group"], row["value"]) for row in page["rows"]}
            time.sleep(0.01)
        raise TimeoutError


@pytest.fixture
def client(tmp_path):
    return Client("tags", tmp_path)


def test_grids_and_counts_equal_a_recount_after_any_history(tmp_path, client):
    model, draw, actions = Tagger(tmp_path), random.Random(0), {}
    for _ in range(40):
        name, tag = draw.choice(NAMES[44:54]), draw.choice(model.tags[:4])
        if actions and draw.random() < 0.25:
            key = draw.choice(list(actions))
            client.http.post("/undo", json={"key": key})
            del actions[key]
        else:
            kind = draw.choice(["answer"] * 4 + ["complete", "never"])
            value = draw.choice([True, False, None])
            subject = {"answer": (name, tag), "complete": name, "never": tag}[kind]
            actions[client.record(entry(name, tag, value, kind))["key"]] = subject, value
        now, counts = dict(actions.values()), dict(client.get("/summary")["counts"])
        for place, tag in enumerate(model.tags[:4]):
            expected = [
                example.name
                for confidence, example in sorted(
                    zip(model.table[:, place], model.examples, strict=True), reverse=True
                )
                if confidence >= 0.5 and tag not in example.annotations
                if now.get((example.name, tag)) is None
                if not now.get(example.name) and not now.get(tag)
            ]
            assert not expected or client.grid(tag) == expected
            assert counts.get(tag, 0) == len(expected)


def test_an_answered_or_unwanted_tag_is_not_asked_about_again(client):
    def asked():
        return [(c["image"], c["label"]) for c in client.get("/worth-asking", count=250)]

    first, *others = asked()
    client.record(entry(*first, False), entry("", "blue", True, "never"))
    expected = [pair for pair in others if pair[1] != "blue"]
    assert asked()[: len(expected)] == expected and len(asked()) == 250
    assert first[0] not in client.grid(first[1], "unlikely")


def test_a_tag_is_listed_for_as_long_as_an_answer_or_its_name_stands(client):
    def listed(summary):
        return "stacked" in dict(summary["counts"])

    typed = client.record(entry(NAMES[0], "stacked", True))
    assert listed(typed) and client.grid("stacked", "having") == [NAMES[0]]
    assert client.grid("stacked") and NAMES[0] not in client.grid("stacked", "unlikely")
    assert not listed(client.post("/undo", key=typed["key"]))
    named = client.record(entry("", "stacked", False, "never"))
    assert listed(named) and not listed(client.post("/undo", key=named["key"]))


def test_a_tag_with_no_likely_picture_opens_on_its_best(client):
    ranked, likely = client.grid("red", "unlikely"), client.grid("red")
    client.record(*(entry(name, "red", False) for name in likely))
    assert client.grid("red") == ranked[len(likely) :] != []


def test_the_grid_of_a_tags_own_pictures_follows_the_answers(client):
    own = [name for name in LABELLED if scene(name).tags()[0] == "red"]
    assert client.grid("red", "having") == own
    client.record(entry(own[0], "red", False), entry(NAMES[0], "RED", True))
    assert client.grid("red", "having") == [NAMES[0], *own[1:]]


def test_a_picture_has_a_row_for_the_tag_that_it_was_opened_from(client):
    client.record(entry(NAMES[1], "stacked", True))
    rows = client.get("/picture", content=content(NAMES[0]).hex(), label="stacked")["rows"]
    assert (rows[-1]["label"], rows[-1]["group"]) == ("stacked", "suggested")


def test_the_step_to_an_open_picture_stops_before_those_that_have_a_caption(tmp_path):
    client = Client("captions", tmp_path)
    client.record(entry(NAMES[48], "Done.", True))
    for start, end in ((47, 49), (49, 49)):
        found = client.get("/picture", content=content(NAMES[start]).hex(), step=1, open=1)
        assert found["image"] == NAMES[end]


def test_answers_in_bulk_yield_to_those_given_elsewhere(tmp_path, client):
    one, two = client.grid("red")[:2]
    collection_in(tmp_path).record([Entry("answer", content(one), one, "red", False)])
    summary = client.record(rest=[entry(one, "red", True), entry(two, "red", True)])
    assert summary["kept"] == 1
    assert said(tmp_path) == {(one, "red"): False, (two, "red"): True}


def test_an_answer_follows_a_moved_picture_and_holds_for_its_copies(tmp_path, client):
    first, *others = client.grid("red")
    client.record(entry(first, "red", False))
    moved = scenes(lambda drawn: drawn.tags(), "moved/")
    moved += [dataclasses.replace(e, name=e.name.replace("moved", "copy")) for e in moved]
    later = Client("tags", tmp_path, examples=moved)
    assert later.grid("red") == [f"moved/{name}" for name in others]
    assert later.picture(first)["red"] == ("suggested", False)


def test_nothing_is_asked_that_the_data_itself_says(tmp_path, client):
    absent, complete, *others = client.grid("red")
    changes = {absent: {"absent": ("red",)}, complete: {"complete": True}}
    examples = [
        dataclasses.replace(e, **changes.get(e.name, {})) for e in Tagger(tmp_path).examples
    ]
    assert Client("tags", tmp_path, examples=examples).grid("red") == others


def test_search_finds_a_phrase_in_names_labels_and_accepted_answers(client):
    def found(search, show="all"):
        return client.get("/picture", search=search, show=show)

    client.record(entry(NAMES[3], "Old  Town", True), entry(NAMES[4], "old town", False))
    assert (found(" OLD town")["total"], found("old town")["image"]) == (1, NAMES[3])
    assert found("town old") == {"total": 0}
    assert found("07.PNG")["image"] == "07.png"
    assert found("red")["total"] == sum(scene(name).tags()[0] == "red" for name in LABELLED) > 0
    assert found("", "answered")["total"] == 2
    client.record(entry(NAMES[0], "", True, "complete"))
    assert (found("", "open")["total"], found("")["image"]) == (len(NAMES) - 1, NAMES[1])


def test_an_answered_finding_leaves_the_list(client):
    first, *others = client.get("/findings")["cards"]
    assert [card["image"] for card in (first, *others)] == NAMES[50:53]
    assert others[1]["label"] is None and others[1]["title"].startswith("Spelling: ")
    client.record(entry(first["image"], first["label"], False))
    assert client.get("/findings")["cards"] == others


@pytest.mark.parametrize(
    "change",
    [
        {"label": " "},
        {"label": "a" * 5001},
        {"label": "\ud800"},
        {"label": "a\0b"},
        {"label": 1},
        {"kind": "held"},
        {"how": "edit"},
        {"value": "yes"},
        {"kind": "other"},
        {"content": "00"},
    ],
)
def test_one_bad_entry_stores_nothing(tmp_path, client, change):
    entries = [entry(NAMES[0], "red", True), entry(NAMES[1], "red", True) | change]
    response = client.http.post("/record", json={"key": "k", "entries": entries, "rest": []})
    assert response.status_code == 400 and said(tmp_path) == {}


def test_the_page_is_guarded_and_its_title_stays_text(tmp_path, client):
    sent = {"key": "k", "entries": [entry(NAMES[0], "red", True)], "rest": []}
    refused = client.http.post("/record", json=sent, headers={"Origin": "http://other.invalid"})
    assert refused.status_code == 403 and said(tmp_path) == {}
    assert "<img" not in (page := client.http.get("/").text) and "&lt;img" in page


def test_only_the_collections_pictures_are_served(client):
    served = client.http.get(f"/pictures/small/{content(NAMES[0]).hex()}").data
    ours, drawn = (np.array(Image.open(io.BytesIO(d))) for d in (served, scene(NAMES[0]).draw()))
    assert np.abs(ours.astype(int) - drawn).mean() < 3
    for other in ("00" * 32, NAMES[0]):
        assert client.http.get(f"/pictures/small/{other}").status_code == 404


def test_captions_are_picked_and_filtered_by_whole_words(tmp_path):
    client, name = Client("captions", tmp_path), NAMES[49]
    written = [*scene(name).captions()[1:4], HOSTILE]
    assert list(client.picture(name)) == written
    assert client.get("/worth-asking", count=1)[0]["image"] == name
    summary = client.record(entry(name, written[0], True), entry("", "AND", True, "never"))
    client.record(entry("", "im", True, "never"))
    assert (
        list(client.picture(name)) == [text for text in written if " and " not in text] != written
    )
    assert (summary["done"], summary["left"]) == (11, 49)
    assert client.get("/worth-asking", count=1)[0]["image"] == NAMES[48]


def test_coverage_equals_a_plain_farthest_first_traversal():
    vectors = np.random.default_rng(0).normal(size=(1100, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    coverage = Coverage(vectors, range(5))
    for labelled in ([*range(5)], [*range(1050)], [*range(5), 70, 80]):
        covered = list(labelled)
        for _ in range(6):
            distances = np.linalg.norm(vectors[:, None] - vectors[covered], axis=2).min(1)
            covered.append(int(distances.argmax()))
        assert coverage.farthest(labelled, 6) == covered[-6:]
    assert coverage.farthest(range(1100), 6) == []


def test_the_doubtful_captions_are_asked_about_first(tmp_path):
    model = Writer()
    for picture, sure in {3: 0.4, 5: 0.9, 7: 0.1, 55: 0.05}.items():  # the last has a caption
        model.written[picture] = Prediction((f"Number {picture}.",), (0.0,), confidences=(sure,))
    review = CaptionReview(collection_in(tmp_path, model.examples, "caption"), model)
    first, second, third = review.worth_asking(3)
    assert (first["image"], first["reason"]) == (NAMES[7], "10% sure: Number 7.")
    assert (second["image"], third["image"]) == (NAMES[3], NAMES[49]) and "reason" not in third
    assert review.suggestions(5) == [("Number 5.", 0.9)]
