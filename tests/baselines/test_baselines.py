import json

import numpy as np
import pytest
from helpers import TINY, lines, predictor_and_data
from servers import b64, through_c_api

from lyn_tf import Config, LynError, evaluate, export, fit, load
from lyn_tf.data.scenes import scene
from lyn_tf.data.sources import read
from lyn_tf.data.text import END, tokenize
from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.runs import Run


def trained(method, **settings):
    return fit(Config(**TINY | {"export": False} | settings, method=method))


def nearest_by_numpy(fitted):
    """Each validation image's cosine with each training image, in standardized features."""
    run, (_, val) = Run(fitted), predictor_and_data(fitted, "val")
    best = run.best()

    def unit(vectors):
        standard = (vectors - best["projection/mean"]) / best["projection/deviation"]
        return standard / np.linalg.norm(standard, axis=1, keepdims=True)

    cosines = unit(val.features.vectors(range(48))) @ unit(run.training_vectors()).T
    return cosines, np.argsort(-cosines, 1), [e.annotations for e in run.training_examples]


def assert_exports(fitted, kind="captions"):
    entries = lines(fitted.run / "eval/val/lists.jsonl")[:3]
    images = [b64(scene(entry["image"]).draw()) for entry in entries]
    (served,) = through_c_api(
        export(fitted, with_examples=True), [("serving_default", {"image": images})]
    )
    assert [list(filter(None, row)) for row in served[kind]] == [entry[kind] for entry in entries]


def test_nearest_copies_from_the_nearest_images():
    fitted = trained("nearest")
    cosines, order, captions = nearest_by_numpy(fitted)
    entries = lines(fitted.run / "eval/val/lists.jsonl")
    assert [e["captions"] for e in entries] == [[captions[i][0] for i in row[:4]] for row in order]
    overlaps = [entry["overlap"] for entry in lines(fitted.run / "eval/val/neighbors.jsonl")]
    np.testing.assert_allclose(overlaps, cosines.mean(1), atol=1e-3)
    assert fitted.metrics["nll"] is None and "probabilities" in fitted.metrics["unavailable"]["nll"]
    assert_exports(fitted)


def test_consensus_takes_the_caption_that_agrees_most_at_the_best_k():
    fitted = trained("consensus")
    trials = json.loads((fitted.run / "tuning.json").read_bytes())["trials"]
    best = max(trials, key=lambda trial: trial["cider"])
    assert len(trials) > 3 and fitted.metrics["cider"] == pytest.approx(best["cider"])
    _, order, captions = nearest_by_numpy(fitted)
    cider = Cider([list(map(tokenize, own)) for own in captions])
    for row, entry in zip(order, lines(fitted.run / "eval/val/lists.jsonl"), strict=True):
        pool = [captions[image][0] for image in row[: best["k"]]]
        (pairs,) = cider.pairwise(*[[list(map(tokenize, pool))]] * 2)
        means = dict(zip(pool, (pairs.sum(1) - pairs.diagonal()) / (len(pool) - 1), strict=True))
        assert entry["scores"] == pytest.approx(sorted(means.values())[::-1][:4], abs=1e-4)
        assert entry["scores"] == pytest.approx([means[t] for t in entry["captions"]], abs=1e-4)
    assert_exports(fitted)


def test_vote_and_frequency_count_tags():
    fitted = trained("vote", task="tags")
    cosines, order, tags = nearest_by_numpy(fitted)
    near = order[0, : Run(fitted).best()["k"]]
    entry, weights = lines(fitted.run / "eval/val/lists.jsonl")[0], cosines[0, near].clip(0)
    shares = [np.average([t in tags[i] for i in near], weights=weights) for t in entry["tags"]]
    assert entry["scores"] == pytest.approx(shares, abs=2e-3)
    assert_exports(fitted, "tags")

    frequent = trained("frequency", task="tags")
    entry = lines(frequent.run / "eval/val/lists.jsonl")[5]
    shares = {tag: np.mean([tag in own for own in tags]) for own in tags for tag in own}
    assert entry["scores"] == pytest.approx(sorted(shares.values())[::-1][:4])
    assert fitted.metrics["precision_at_1"] > frequent.metrics["precision_at_1"]


def test_human_is_one_reference_against_the_others_and_shuffled_another_images():
    human, shuffled = trained("human", export=True), trained("shuffled")
    assert evaluate(human, metrics=["cider"])["cider"] > 2 * shuffled.metrics["cider"]
    truth = {example.name: example.annotations for example in read(None).examples}
    parts = (lines(human.run / f"eval/test/{name}.jsonl") for name in ("lists", "references"))
    for said, others in zip(*parts, strict=True):
        assert sorted(said["captions"] + others["captions"]) == sorted(truth[said["image"]])
    assert load(human).predict([scene(said["image"]).draw()])[0].captions == (*said["captions"],)
    with pytest.raises(LynError, match="only the images of its own data"):
        load(human).predict([scene("new").draw()])
    with pytest.raises(LynError, match="no model to serve"):
        export(human)

    entries = lines(shuffled.run / "eval/val/lists.jsonl")
    seen = {example.annotations[0] for example in Run(shuffled).training_examples}
    assert len(firsts := {entry["captions"][0] for entry in entries}) > 10 and firsts <= seen
    again = load(shuffled).predict([scene(entries[0]["image"]).draw()])
    assert human.export is None and list(again[0].captions) == entries[0]["captions"]


def test_unconditioned_says_the_same_of_every_image():
    entries = lines(trained("unconditioned", epochs=1).run / "eval/val/lists.jsonl")
    assert len({tuple(entry["captions"]) for entry in entries}) == 1


def test_the_gru_decodes_and_ranks_by_the_scores_that_it_is_trained_on():
    fitted = trained("gru")
    (predictor, val), entries = (
        predictor_and_data(fitted, "val"),
        lines(fitted.run / "eval/val/lists.jsonl"),
    )
    pool = entries[0]["captions"] + entries[1]["captions"]
    labels = [[*Run(fitted).vocabulary.encode(text), END] for text in pool]
    losses = predictor.teacher_force(val.features, [0, 1], [labels] * 2)["loss"].sum(-1)
    np.testing.assert_allclose(-losses[0, :4], entries[0]["scores"], atol=1e-4)
    assert not np.allclose(losses[0], losses[1])
    (places,) = predictor.rank(val.features.take([1]), pool, 3)
    np.testing.assert_allclose(losses[1, places], np.sort(losses[1])[:3], atol=1e-4)
