import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from lyn_tf import Config, Objective
from lyn_tf.methods.job import objective_of
from lyn_tf.transfer.objective import similarity

OWN, NEIGHBORS = 2, 3
rng = np.random.default_rng(0)
LENGTHS = rng.integers(1, 7, (5, OWN + NEIGHBORS))
LENGTHS[0, 1] = LENGTHS[1, -1] = 0  # one label only; a neighbor short
LENGTHS[2, OWN:] = 0  # no neighbor at all
MASK = np.arange(6) < LENGTHS[..., None]
INPUTS = {
    "loss": rng.uniform(0, 5, MASK.shape),
    "k": rng.uniform(0, 1, (5, NEIGHBORS)),
    "visual": rng.uniform(0, 1, MASK.shape),
}
INITIAL_K, UNIFORM = rng.uniform(0, 1, (5, NEIGHBORS)), rng.uniform(5, 9, MASK.shape)

OBJECTIVES = ("lyn", "lyn-no-attention", "no-refine", "augment", "mle", "label-smoothing")


def paper(method, form, lam, mu, loss, k, visual):
    """The equations, one image and one neighbor at a time."""
    if method == "label-smoothing":
        loss = 0.9 * loss + 0.1 * UNIFORM
    totals = []
    for i, lengths in enumerate(LENGTHS):
        total = np.mean([loss[i, g, : lengths[g]].sum() for g in range(OWN) if lengths[g]])
        lenders = [j for j in range(NEIGHBORS) if lengths[OWN + j]]
        for j in [] if method in ("mle", "label-smoothing") else lenders:
            length, attends = lengths[OWN + j], method in ("lyn", "no-refine")
            start = 1.0 if method == "augment" else INITIAL_K[i, j]
            weight = start if method in ("augment", "no-refine") else k[i, j]
            alpha = visual[i, OWN + j, :length] if attends else np.ones(length)
            if form == "anchored":
                penalty = (weight - start) ** 2
            elif attends:
                penalty = weight * (alpha.sum() - 1) ** 2 / length
            else:
                penalty = (weight - 1) ** 2
            borrowed = weight * (alpha * loss[i, OWN + j, :length]).sum()
            total += (lam * borrowed + mu * penalty) / len(lenders)
        totals.append(total)
    return np.array(totals)


def ours(objective, loss, k, visual, neighbors=NEIGHBORS):
    labels = slice(OWN + neighbors)
    return objective(
        loss[:, labels],
        MASK[:, labels],
        k[:, :neighbors],
        tf.constant(INITIAL_K[:, :neighbors]),
        visual=visual[:, labels],
        uniform_loss=UNIFORM[:, labels],
    )["loss"]


@pytest.mark.parametrize("form", ["anchored", "printed"])
@pytest.mark.parametrize("method", OBJECTIVES)
def test_values_and_gradients_are_those_of_the_equations(method, form):
    config = Config(method=method, form=form, transfer_weight=0.7, penalty_weight=3.0)
    objective = objective_of(config)
    variables = {name: tf.Variable(value) for name, value in INPUTS.items()}
    with tf.GradientTape() as tape:
        totals = ours(objective, **variables, neighbors=NEIGHBORS * bool(objective.transfer_weight))
    gradients = tape.gradient(totals, variables, unconnected_gradients="zero")
    np.testing.assert_allclose(totals, paper(method, form, 0.7, 3.0, **INPUTS), rtol=1e-9)

    for name, value in INPUTS.items():
        if name == "visual" and form == "anchored":  # α is a weight only
            assert not gradients[name].numpy().any()
            continue
        expected = np.zeros_like(value)
        for place in np.ndindex(value.shape):
            step = np.zeros_like(value)
            step[place] = 1e-6
            up, down = (
                paper(method, form, 0.7, 3.0, **INPUTS | {name: value + move}).sum()
                for move in (step, -step)
            )
            expected[place] = (up - down) / 2e-6
        np.testing.assert_allclose(gradients[name], expected, atol=1e-6, err_msg=name)


def test_without_lambda_the_model_gets_the_gradient_of_mle():
    loss, visual = tf.Variable(INPUTS["loss"]), tf.Variable(INPUTS["visual"])
    results = []
    for objective, neighbors in [
        (dataclasses.replace(Objective(), transfer_weight=0.0), NEIGHBORS),
        (objective_of(Config(method="mle")), 0),
    ]:
        with tf.GradientTape() as tape:
            totals = ours(objective, loss, tf.constant(INITIAL_K), visual, neighbors)
        results.append([totals, *tape.gradient(totals, [loss, visual], None, "zero")])
    for without_lambda, mle in zip(*results, strict=True):
        np.testing.assert_array_equal(without_lambda, mle)


def test_similarity_is_the_cosine_cut_at_zero():
    own, others = tf.constant([[1.0, 0]]), tf.constant([[[0.6, 0.8], [-0.6, 0.8], [1.0, 0]]])
    np.testing.assert_allclose(similarity(own, others), [[0.6, 0, 1]])
