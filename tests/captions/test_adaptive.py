import numpy as np
import pytest
import tensorflow as tf
from helpers import ragged_features, random_captioner, random_labels
from scipy.special import expit, log_softmax, softmax

from lyn_tf.captions.adaptive.decoder import COSINE_SCALE
from lyn_tf.core.tensors import Dropout
from lyn_tf.data.text import START
from lyn_tf.transfer.groups import NeighborGroups

KINDS = [
    ("cosine", False, True),
    ("cosine", False, False),
    ("additive", False, True),
    ("additive", True, True),
]


def reference(w, attention, rows, label):
    """Lu et al. 2017 for one caption, a word at a time. Gives loss, uniform loss and α."""

    def unit(x):
        return x / np.sqrt(np.maximum((x * x).sum(-1, keepdims=True), 1e-6))

    vector = (rows[0] - w["feature_mean"][0]) / w["feature_deviation"][0]
    regions = (rows[1:] - w["feature_mean"][1]) / w["feature_deviation"][1]
    whole = np.maximum(vector @ w["image_kernel"] + w["image_bias"], 0)
    values = np.maximum(regions @ w["region_kernel"] + w["region_bias"], 0)
    hidden = memory = np.zeros_like(whole)
    results = []
    for before, word in zip([START, *label], label, strict=False):
        gates = w["embedding"][before] @ w["word_gate_kernel"] + whole @ w["image_gate_kernel"]
        i, f, g, o, s = np.split(gates + hidden @ w["recurrent_kernel"] + w["gate_bias"], 5)
        memory = expit(f) * memory + expit(i) * np.tanh(g)
        hidden, sentinel = expit(o) * np.tanh(memory), expit(s) * np.tanh(memory)
        adaptive = "sentinel_kernel" in w
        sentinel_key = sentinel @ w["sentinel_kernel"] if adaptive else sentinel
        keys = np.vstack([values @ w["key_kernel"], sentinel_key])
        query = hidden @ w["query_kernel"]
        if attention == "additive":
            scores = np.tanh(keys + query) @ w["score_kernel"][:, 0]
        else:
            scores = COSINE_SCALE * unit(keys) @ unit(query)
        weights = softmax(scores - np.log([len(values)] * len(values) + [1]))
        if not adaptive:
            weights = np.append(softmax(scores[:-1]), 1) / 2
        seen = weights @ np.vstack([values, sentinel])
        losses = -log_softmax((seen + hidden) @ w["output_kernel"] + w["output_bias"])
        results.append((losses[word], losses.mean(), 1 - weights[-1]))
    return np.array(results)


def case(images=7):
    rng = np.random.default_rng(1)
    features, labels = ragged_features(rng, images), random_labels(rng, images)
    groups = NeighborGroups(features, labels, neighbors=0)
    batch = groups.gather(np.arange(images), np.zeros((images, 0)))
    return (
        features,
        labels,
        batch | {"seed": np.array([0, 0]), "places": np.arange(images, dtype="i")},
    )


def weights_of(model):
    return {weight.name: weight.numpy().astype(np.float64) for weight in model.weights}


def all_references(weights, attention, features, labels):
    return np.concatenate(
        [
            reference(weights, attention, features.load(image), label)
            for image, own in enumerate(labels)
            for label in own
        ]
    )


@pytest.mark.parametrize(("attention", "xla", "adaptive"), KINDS)
def test_packed_captions_and_their_gradients_equal_the_plain_model(attention, xla, adaptive):
    features, labels, batch = case()
    model = random_captioner(attention=attention, xla=xla, adaptive=adaptive)
    mix = np.array([1.0, 0.3, 2.0])

    @tf.function
    def run():
        with tf.GradientTape() as tape:
            out = model(tf.nest.map_structure(tf.constant, batch), training=True)
            assert ("visual" in out) == adaptive
            visual = out.get("visual", tf.reduce_sum(out["attention"], -1))
            stacked = tf.stack([out["loss"], out["uniform_loss"], visual], -1)
            total = tf.reduce_sum(stacked * mix)
        gradients = tape.gradient(total, model.trainable_weights)
        return stacked, [tf.convert_to_tensor(gradient) for gradient in gradients]

    stacked, gradients = run()
    weights = weights_of(model)
    expected = all_references(weights, attention, features, labels)
    np.testing.assert_allclose(stacked.numpy()[batch["label_mask"]], expected, atol=1e-4)
    assert not stacked.numpy()[~batch["label_mask"]].any()

    rng = np.random.default_rng(2)
    for weight, gradient in zip(model.trainable_weights, gradients, strict=True):
        step = 1e-6 * rng.normal(size=weight.shape)
        up, down = (
            all_references(weights | {weight.name: moved}, attention, features, labels).sum(0) @ mix
            for moved in (weights[weight.name] + step, weights[weight.name] - step)
        )
        slope = (gradient.numpy() * step).sum()
        assert slope == pytest.approx((up - down) / 2, rel=2e-3, abs=1e-9), weight.name


@pytest.mark.parametrize("attention", ["cosine", "additive"])
def test_mixed_precision_stays_close_to_float32(attention):
    _, _, batch = case()
    results = []
    for precision in ("float32", "bfloat16"):
        model = random_captioner(attention=attention, precision=precision, xla=True)
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(model(batch, training=True)["loss"])
        gradients = map(tf.convert_to_tensor, tape.gradient(total, model.trainable_weights))
        results.append((float(total), np.concatenate([g.numpy().ravel() for g in gradients])))
    (exact, exact_gradient), (low, low_gradient) = results
    assert low != exact and low == pytest.approx(exact, rel=0.01)
    assert low_gradient.dtype == np.float32
    assert np.corrcoef(exact_gradient, low_gradient)[0, 1] > 0.99


def test_dropout_is_a_function_of_its_seed():
    def masks(*seed):
        drop = Dropout(0.25, tf.constant(seed, tf.int64))
        return np.stack([drop(tf.ones([101, 99]), tf.range(101)) for _ in range(2)])

    first = masks(0, 5)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert (first == masks(0, 5)).all()
    for other in (masks(0, 6)[0], masks(1, 5)[0], first[1]):
        assert abs(np.corrcoef(first[0].ravel(), other.ravel())[0, 1]) < 0.05
