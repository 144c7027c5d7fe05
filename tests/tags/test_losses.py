"""The losses against their papers' formulas, differentiated by TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from lyn_tf.tags.linear import losses
from lyn_tf.tags.linear.regression import fit_weights
from lyn_tf.tags.linear.space import EmbeddedPictures

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 3, (12, 7)).astype(np.float32)
STATE = RNG.choice(3, LOGITS.shape, p=[0.2, 0.2, 0.6])
STATE[0] = [1, 2, 2, 2, 1, 2, 2]  # a picture with rejections and no tag
PRESENT, ABSENT = STATE == 0, STATE == 1
UNKNOWN = (STATE == 2) & PRESENT.any(1, keepdims=True)
STRENGTH = 0.3


def robust(p):
    fixed = tf.stop_gradient(p)
    k = tf.sigmoid(2 * fixed + np.log(STRENGTH / (1 - STRENGTH)))
    v = tf.exp(-((fixed - 0.8) ** 2) / (2 * 0.5**2))
    return v * (k * (1 - p**0.01) / 0.01 + (1 - k) * p)


OF_UNKNOWN = {
    "cross_entropy": lambda p: 0 * p,
    "assume_negative": lambda p: -STRENGTH * tf.math.log(1 - p),
    "entropy_maximization": lambda p: (
        STRENGTH * (p * tf.math.log(p) + (1 - p) * tf.math.log(1 - p))
    ),
    "generalized_robust": robust,
}


@pytest.mark.parametrize("name", OF_UNKNOWN)
def test_a_loss_has_its_papers_gradient_and_a_value_that_goes_with_it(name):
    logits = tf.Variable(LOGITS.astype(float))
    with tf.GradientTape() as tape:
        p = tf.nn.softmax(logits) if name == "cross_entropy" else tf.sigmoid(logits)
        known = -tf.math.log(p) * PRESENT - tf.math.log(1 - p) * ABSENT
        expected = tf.reduce_sum(known + OF_UNKNOWN[name](p) * UNKNOWN)

    def loss(values):
        return getattr(losses, name)(values, losses.Targets.of(PRESENT, ABSENT), STRENGTH)

    gradient = loss(LOGITS)[1]
    np.testing.assert_allclose(gradient, tape.gradient(expected, logits), atol=2e-3)
    step = 0.01 * gradient
    assert loss(LOGITS + step)[0] - loss(LOGITS - step)[0] == pytest.approx(
        2 * np.vdot(gradient, step), rel=0.01
    )


def test_the_fit_trusts_names_only_as_far_as_they_are_right():
    rng = np.random.default_rng(0)
    right = rng.normal(size=(400, 6)).astype(np.float32)
    present = np.eye(6, dtype=bool)[(2 * right + rng.gumbel(size=right.shape)).argmax(1)]
    targets, taught = losses.Targets.of(present, present & False), np.arange(6) < 5

    def fitted(names):
        seen = EmbeddedPictures(
            rng.normal(0, 0.3, (400, 4)).astype(np.float32), names, np.zeros(400)
        )
        return fit_weights(seen, lambda z: losses.cross_entropy(z, targets, 0), taught, 1.0)

    weights = fitted(right)
    assert np.mean(weights.trust) == pytest.approx(2, abs=0.3)
    assert weights.kernel[:, :5].all() and not weights.kernel[:, 5].any()
    assert np.mean(fitted(rng.permutation(right)).trust) == pytest.approx(0, abs=0.25)
