"""The policy gradients, against the exact gradient of the expected reward over every caption."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ragged_features, random_captioner

from lyn_tf import NeighborGroups
from lyn_tf.baselines.policy_gradient.evaluator import Evaluator
from lyn_tf.baselines.policy_gradient.learners import Adversarial, SelfCritical
from lyn_tf.captions.decoding.sampling import Samples
from lyn_tf.data.text import END

WORDS, MAX_LENGTH, COPIES, STEPS = 5, 2, 2000, 40


def every_caption():
    """Those that end, and those that are cut one token past the limit."""
    words = [word for word in range(WORDS) if word != END]
    captions = [
        (*p, END) for n in range(MAX_LENGTH + 1) for p in itertools.product(words, repeat=n)
    ]
    captions += itertools.product(words, repeat=MAX_LENGTH + 1)
    tokens = np.array([np.pad(c, (0, MAX_LENGTH + 1 - len(c))) for c in captions], np.int32)
    return Samples(tf.constant(tokens), tf.sequence_mask(list(map(len, captions))))


def table_reward(images, tokens):
    table = tf.constant(np.random.default_rng(1).random((MAX_LENGTH + 1, WORDS)) - [0.5], "float32")
    tokens = tf.pad(tokens, [[0, 0], [0, MAX_LENGTH + 1 - tf.shape(tokens)[1]]])
    return tf.square(tf.reduce_sum(tf.one_hot(tokens, WORDS) * table, [1, 2])) + 1


def flat(gradients):
    return np.concatenate([tf.convert_to_tensor(g).numpy().ravel() for g in gradients])


@pytest.mark.parametrize("method", ["scst", "cgan"])
def test_the_mean_of_the_estimates_is_the_exact_gradient(method):
    model = random_captioner(WORDS, units=4, seed=3)
    features = ragged_features(np.random.default_rng(0), 1).take([0] * COPIES)
    groups = NeighborGroups(features, [[[4, END]]] * COPIES, neighbors=0, batch_size=COPIES)
    sizes, captions = {"max_length": MAX_LENGTH, "samples": 2}, every_caption()
    one = {name: tf.constant(part) for name, part in features.batch([0])._asdict().items()}
    if method == "scst":
        learner = SelfCritical(model, groups, table_reward, **sizes)
        rewards = table_reward(None, captions.tokens)
    else:
        evaluator = Evaluator(words=WORDS, width=6, units=4)
        evaluator.embedding.assign(8 * evaluator.embedding)
        learner = Adversarial(model, groups, evaluator, **sizes, warm_up=0)
        learner.compile(keras.optimizers.SGD(), keras.optimizers.SGD())
        rewards = tf.sigmoid(
            evaluator(one["vector"], tf.zeros_like(captions.tokens[:, 0]), captions)
        )

    with tf.GradientTape() as tape:
        labels = {"labels": captions.tokens[None], "label_mask": captions.mask[None]}
        probabilities = tf.exp(-tf.reduce_sum(model(one | labels, training=True)["loss"][0], 1))
        expected = tf.reduce_sum(probabilities * rewards)
    exact = flat(tape.gradient(expected, model.trainable_weights))
    assert float(tf.reduce_sum(probabilities)) == pytest.approx(1, abs=1e-4)

    @tf.function(input_signature=[groups.signature()])
    def estimate(batch):
        drawn, earned, advantages = learner.explore(batch)
        with tf.GradientTape() as tape:
            gain = -tf.reduce_mean(learner.surrogate(batch, drawn, advantages))
        return tf.reduce_mean(earned), tape.gradient(gain, model.trainable_weights)

    earned, gradients = zip(*(estimate(groups.batch(step)) for step in range(STEPS)), strict=True)
    assert np.mean(earned) == pytest.approx(float(expected), rel=0.02)
    estimates = np.array(list(map(flat, gradients)))
    noise = np.linalg.norm(estimates.std(0, ddof=1)) / np.sqrt(STEPS)
    assert np.linalg.norm(estimates.mean(0) - exact) < 2 * noise < 0.1 * np.linalg.norm(exact)
