import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ragged_features, random_captioner, random_labels

from lyn_tf import Config, NeighborGroups, NeighborTransfer, Objective
from lyn_tf.transfer.index import find_neighbors
from lyn_tf.transfer.optimizers import AdamW, optimizers


def make(decoder_rate=0.1, projection_rate=0.1, objective=None, **options):
    rng = np.random.default_rng(0)
    groups = NeighborGroups(ragged_features(rng, 14), random_labels(rng, 14), batch_size=8)
    groups.table = find_neighbors(groups.features.vectors(range(14)), 4)
    model = NeighborTransfer(random_captioner(**options), groups, objective, projection_units=5)
    model.compile(keras.optimizers.SGD(decoder_rate), keras.optimizers.SGD(projection_rate))
    return model, groups


@pytest.mark.parametrize(
    ("rates", "objective", "moving"),
    [
        ((0.1, 0.0), Objective(), (True, False)),
        ((0.0, 0.1), Objective(), (False, True)),
        ((0.1, 0.1), Objective(refine=False), (True, False)),
    ],
)
def test_each_optimizer_moves_only_its_own_variables(rates, objective, moving):
    model, groups = make(*rates, objective)
    parts = [model.model.trainable_weights, model.projection.trainable_weights]
    before = [[weight.numpy() for weight in part] for part in parts]
    for step in range(2):
        model.train_step(tf.nest.map_structure(tf.constant, groups.batch(step)))
    for part, old, expected in zip(parts, before, moving, strict=True):
        moved = {
            bool((weight.numpy() != value).any()) for weight, value in zip(part, old, strict=True)
        }
        assert moved == {expected}


def test_r_starts_out_with_the_cosines_of_the_standardized_features():
    model, groups = make()
    vectors = groups.features.vectors(range(14))
    standard = (vectors - vectors.mean(0)) / vectors.std(0)
    expected = standard / np.linalg.norm(standard, axis=1, keepdims=True)
    np.testing.assert_allclose(model.projection(vectors), expected, atol=1e-5)


def test_the_fused_optimizer_equals_keras_adamw():
    def after_three_steps(optimizer):
        rng = np.random.default_rng(0)
        start = rng.normal(size=5).astype("f")
        weights = [keras.Variable(start, name=name) for name in ("kernel", "bias")]
        for _ in range(3):
            optimizer.apply(list(tf.constant(rng.normal(size=(2, 5)), tf.float32)), weights)
        return [weight.numpy() for weight in weights]

    stock = keras.optimizers.AdamW(0.1, weight_decay=0.5)
    stock.exclude_from_weight_decay(var_names=["bias"])
    fused = after_three_steps(AdamW(0.1, 0.5, "fused"))
    np.testing.assert_allclose(fused, after_three_steps(stock), atol=1e-5)


def test_two_replicas_make_the_step_of_one_dropout_included(two_devices):
    def dropping():
        model, groups = make(dropout=0.5)
        model.compile(*optimizers(Config(), 2))
        return model, groups

    single, groups = dropping()
    strategy = two_devices
    with strategy.scope():
        double, _ = dropping()
    batches = strategy.distribute_datasets_from_function(
        lambda context: groups.dataset(lambda: range(2), (0, 1), 2)
    )
    step = tf.function(
        lambda batch: strategy.run(double.train_step, (batch,)), [batches.element_spec]
    )
    for number, batch in enumerate(batches):  # the second batch is not full
        single.train_step(tf.nest.map_structure(tf.constant, groups.batch(number)))
        step(batch)
    for one, two in zip(single.trainable_weights, double.trainable_weights, strict=True):
        np.testing.assert_allclose(one, two, atol=1e-4, err_msg=one.name)
