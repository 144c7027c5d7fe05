"""Each stage of melm against a plain version of its definition."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax

from lyn_tf.baselines.melm import mert
from lyn_tf.baselines.melm.detector import (
    PRECISION,
    average_precisions,
    boxes_of,
    noisy_or,
    thresholds,
)
from lyn_tf.baselines.melm.dmsm import SMOOTHING, Dmsm
from lyn_tf.baselines.melm.language import ORDER, PRIOR, Detected, LanguageModel, Ngrams, tokens_of
from lyn_tf.baselines.melm.search import Search
from lyn_tf.data.text import END, START, UNKNOWN
from lyn_tf.evaluation.metrics.bleu import bleu, bleu_statistics

WORDS = 8  # of which 4 to 7 can be written


def test_noisy_or_equals_the_direct_product():
    rng = np.random.default_rng(0)
    logits, mask = rng.normal(-2, 3, (4, 9, 5)), rng.random((4, 9)) < 0.7
    absent = np.where(mask[..., None], 1 - expit(logits), 1).prod(1)
    ours = noisy_or(tf.constant(logits), tf.constant(mask))
    np.testing.assert_allclose(np.exp(ours), [1 - absent, absent], rtol=1e-9)


def test_noisy_or_learns_where_the_product_would_round_to_zero_or_one():
    logits = tf.Variable(np.full((1, 50, 2), [-200, 200], np.float32))
    with tf.GradientTape() as tape:
        present, absent = noisy_or(logits, tf.ones([1, 50], tf.bool))
        wrong = -present[0, 0] - absent[0, 1]
    np.testing.assert_allclose(tape.gradient(wrong, logits)[0], [[-1 / 50, 1]] * 50, rtol=1e-4)


@pytest.mark.parametrize("grid", [1, 4, 7])
def test_a_box_is_the_mean_of_the_regions_within_its_corners(grid):
    pooling, corners = boxes_of(grid**2)
    y, x = (np.mgrid[:grid, :grid].reshape(2, -1) + 0.5) / grid
    left, top, right, bottom = corners.T[..., None]
    inside = (left < x) & (x < right) & (top < y) & (y < bottom)
    np.testing.assert_allclose(pooling, inside / inside.sum(1, keepdims=True), rtol=1e-6)
    assert len(np.unique(corners, axis=0)) == len(corners) == {1: 1, 4: 30, 7: 50}[grid]


def test_the_threshold_is_where_detections_stop_being_precise_enough():
    rng = np.random.default_rng(0)
    scores = np.log(rng.random((20_000, 4)) ** 4).astype(np.float32)
    said = rng.random(scores.shape) < np.exp(scores) / 2  # the detectors are twice too sure
    said[:, 0] = rng.random(len(said)) < 0.8  # a word such as "a"
    assert np.exp(thresholds(scores, said)) == pytest.approx([np.inf, *[2 * PRECISION] * 3], 0.1)
    right = np.array([[True], [False], [True]])
    assert average_precisions(np.array([[3], [2], [1]]), right) == pytest.approx([(1 + 2 / 3) / 2])


def corpus(rng, count):
    captions = [rng.integers(UNKNOWN, WORDS, rng.integers(7)).tolist() for _ in range(count)]
    words = [4 + rng.permutation(4)[: rng.integers(4)] for _ in captions]
    return captions, [Detected(own, np.log(rng.random(len(own)))) for own in words]


def random_model(seed):
    rng = np.random.default_rng(seed)
    ngrams = Ngrams.of(corpus(rng, 25)[0], WORDS)
    return LanguageModel(ngrams, rng.normal(0, 0.5, 2 * len(ngrams) + WORDS + 1))


def by_definition(model, caption, detected):
    """Each step's log-probabilities of END and the words, summing the features one by one."""
    grams = [()]
    for key in model.ngrams.keys.tolist():
        grams.append((*grams[key >> 32], key & 0xFFFFFFFF))
    minus, plus = (dict(zip(grams, row, strict=True)) for row in model.weights[:-9].reshape(2, -1))
    unused = dict(zip(*detected, strict=True))
    for place in range(len(caption) + 1):
        logits = np.full(WORDS, -np.inf)
        for word in range(END, WORDS):
            text = (START, *caption[:place], word)
            endings = {text[start:] for start in range(-ORDER, 0)} | {()}
            logits[word] = sum(minus.get(gram, 0) for gram in endings)
            if word in unused:
                logits[word] += sum(plus.get(gram, 0) for gram in endings)
                logits[word] += model.weights[-1] * unused[word]
            elif not unused:
                logits[word] += model.weights[-9 + word]
        yield log_softmax(logits)
        unused.pop((*caption, END)[place], None)


def test_the_tree_holds_the_ngrams_of_training():
    captions, _ = corpus(np.random.default_rng(0), 25)
    texts = [(START, *caption, END) for caption in captions]
    longer = {t[at : at + n] for t in texts for n in (2, 3, 4) for at in range(len(t) - n + 1)}
    assert len(Ngrams.of(captions, WORDS)) == 1 + WORDS + len(longer)


def test_probabilities_follow_the_definition_and_sum_to_one():
    model = random_model(0)
    for caption, detected in zip(*corpus(np.random.default_rng(1), 20), strict=True):
        ours = model.log_probabilities(tokens_of(model.ngrams, [caption], [detected]))
        steps = zip(by_definition(model, caption, detected), [*caption, END], strict=True)
        np.testing.assert_allclose(ours, [row[word] for row, word in steps], atol=1e-10)

        sequels = [caption, *([*caption, word] for word in range(UNKNOWN, WORDS))]
        tokens = tokens_of(model.ngrams, sequels, [detected] * len(sequels))
        nexts = np.searchsorted(tokens.caption, range(len(sequels))) + len(caption)
        assert np.exp(model.log_probabilities(tokens)[nexts]).sum() == pytest.approx(1)


def test_the_gradient_is_the_likelihoods_and_training_finds_its_peak():
    rng = np.random.default_rng(2)
    captions, detections = corpus(rng, 60)
    ngrams = Ngrams.of(captions, WORDS)
    tokens = tokens_of(ngrams, captions, detections)

    def slope(weights, direction):
        sides = (LanguageModel(ngrams, weights + step * direction) for step in (1e-5, -1e-5))
        return np.subtract(*(side.log_probabilities(tokens).sum() for side in sides)) / 2e-5

    weights, direction = rng.normal(0, 0.5, (2, 2 * len(ngrams) + WORDS + 1))
    model = LanguageModel(ngrams, weights)
    gradient = model.observed(ngrams, tokens) - model.expected(tokens)[1]
    assert gradient @ direction == pytest.approx(slope(weights, direction), rel=1e-6)
    best = LanguageModel.fit(ngrams, tokens)
    assert slope(best.weights, direction) == pytest.approx(
        PRIOR * best.weights @ direction, abs=0.1
    )
    assert best.score != 0 == LanguageModel.fit(ngrams, tokens, score=False).score


@pytest.mark.parametrize("words", [[], [5], [4, 6, 7]])
def test_a_wide_search_equals_exhaustive_search(words):
    model, detected = random_model(3), Detected(np.array(words, int), -np.arange(len(words)) / 2)
    every = [c for length in (2, 3, 4) for c in itertools.product(range(4, WORDS), repeat=length)]
    tokens = tokens_of(model.ngrams, every, [detected] * len(every))
    scores = dict(
        zip(every, np.bincount(tokens.caption, model.log_probabilities(tokens)), strict=True)
    )
    every.sort(key=scores.get, reverse=True)
    expected = []
    for required in range(10, -1, -1):
        expected += [c for c in every if len(set(words) & set(c)) >= required and c not in expected]
    expected = sorted(expected[:100], key=scores.get, reverse=True)

    found = Search(model, max_length=4, min_length=2, paths=400, size=100)(detected)
    assert found.captions == expected
    np.testing.assert_allclose(found.scores, [scores[c] for c in expected])
    assert found.covered.tolist() == [len(set(words) & set(c)) for c in expected]

    narrow = Search(model, max_length=4, min_length=2, paths=3, likely=1)(detected)
    assert 0 < len(set(narrow.captions)) == len(narrow.captions) <= 9
    np.testing.assert_allclose(narrow.scores, [scores[c] for c in narrow.captions])


def test_dmsm_ranks_a_caption_against_those_of_other_images():
    rng, model = np.random.default_rng(0), Dmsm(words=WORDS, width=3, units=5)
    labels = np.array(
        [[[4, 5, END], [6, END, 0]], [[7, END, 0], [0, 0, 0]], [[5, 4, END], [0] * 3]]
    )
    vector = rng.normal(size=(3, 3)).astype("f")
    batch = {"vector": vector, "labels": labels.astype("i"), "label_mask": labels > 0}
    loss = model(batch | {"image": np.arange(3)})["loss"].numpy().sum(-1)
    captions = np.tile(labels[labels[..., 0] > 0], (3, 1, 1))
    cosines = SMOOTHING * model.cosines(vector, captions.astype("i")).numpy()
    assert loss[0, 1] == pytest.approx(-log_softmax(cosines[0, 1:])[0], abs=1e-4)
    assert loss[2, 0] == pytest.approx(-log_softmax(cosines[2])[3], abs=1e-4)

    window = model.window.numpy()
    local = [window[0, START] + window[1, 6] + window[2, END], window[:, [6, END, 0]].trace()]
    text = np.tanh(np.max(local, 0)) @ model.text_kernel.numpy()
    ours = model.texts(batch["labels"])[0, 1]
    np.testing.assert_allclose(ours, text / np.linalg.norm(text), atol=1e-5)


def lists(seed, images=12, size=9):
    rng = np.random.default_rng(seed)

    def sentences(count):
        return [list(rng.choice(list("abc"), rng.integers(4, 9))) for _ in range(count)]

    captions, references = sentences(images * size), [sentences(3) for _ in range(images)]
    owners = np.repeat(range(images), size)
    statistics = bleu_statistics(captions, references, owners)
    assert (statistics == bleu_statistics(captions, [references[at] for at in owners])).all()
    return rng, statistics.reshape(images, size, -1)


@pytest.mark.parametrize("seed", range(6))
def test_the_line_search_is_as_good_as_a_fine_grid(seed):
    rng, statistics = lists(seed)
    scores, slopes = rng.normal(size=(2, *statistics.shape[:2]))
    slopes = slopes.round() if seed % 2 else slopes  # as with lengths, many lines are parallel
    grid = np.tan(np.linspace(-1.57, 1.57, 40_000))
    chosen = (scores + grid[:, None, None] * slopes).argmax(-1)
    best = bleu(statistics[np.arange(len(scores)), chosen].sum(1))[:, -1].max()
    step = mert.line_search(scores, slopes, statistics)
    assert mert.bleu_of(scores + step * slopes, statistics) == pytest.approx(best)


def test_mert_finds_the_feature_that_knows_the_best_caption():
    rng, statistics = lists(0)
    features = rng.normal(size=(*statistics.shape[:2], 4))
    features[..., 2], features[..., 3] = bleu(statistics)[..., -1] / 100, 7.0
    weights = mert.tune(features, statistics, 0)
    known = mert.bleu_of(features[..., 2], statistics)
    assert mert.bleu_of(features @ weights, statistics) >= known - 0.01
    assert mert.bleu_of(features[..., 0], statistics) < known - 0.1
