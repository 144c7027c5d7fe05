"""`NeighborTransfer` around a user's own model behaves as any Keras model does."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from lyn_tf import NeighborGroups, NeighborRefresh, NeighborTransfer, Objective
from lyn_tf.runs.migrations import stored_arrays
from lyn_tf.runs.weights import arrays_of, assign, by_path

RNG = np.random.default_rng(0)
FEATURES, LABELS = RNG.normal(size=(22, 6)).astype("f"), RNG.integers(3, size=(22, 1))


@keras.saving.register_keras_serializable("tests")
class Classifier(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.first, self.second = (
            keras.layers.Dense(
                3, kernel_initializer=keras.initializers.GlorotUniform(seed), name=name
            )
            for seed, name in enumerate(["Dense", "Dense.1"])
        )

    def call(self, batch):
        losses = -tf.nn.log_softmax(self.first(batch["vector"]) + self.second(batch["vector"]))
        return tf.gather(losses, batch["labels"], batch_dims=1)


def compiled():
    groups = NeighborGroups(FEATURES, LABELS, neighbors=3, batch_size=8)
    model = NeighborTransfer(Classifier(), groups, Objective(transfer_weight=2.0))
    model.compile("adam")
    return model, groups


def fit(model, groups, **options):
    return model.fit(groups.dataset(), shuffle=False, verbose=0, **options).history


def test_evaluate_and_predict_give_the_objective_over_the_first_neighbors():
    model, groups = compiled()
    standard = (FEATURES - FEATURES.mean(0)) / FEATURES.std(0)
    unit = standard / np.linalg.norm(standard, axis=1, keepdims=True)
    cosines = unit @ unit.T - 9 * np.eye(22)
    near = np.argsort(-cosines, 1)[:, :3]
    losses = -log_softmax(
        FEATURES @ (model.model.first.kernel + model.model.second.kernel).numpy(), 1
    )
    k = np.take_along_axis(cosines, near, 1).clip(0)
    own = losses[range(22), LABELS[:, 0]]
    expected = own + 2 * (k * np.take_along_axis(losses, LABELS[near, 0], 1)).mean(1)

    found = model.predict(groups.dataset(), verbose=0)
    np.testing.assert_allclose(found["loss"], expected, atol=1e-4)
    np.testing.assert_allclose(found["embedding"], unit, atol=1e-5)
    scores = model.evaluate(groups.dataset(), verbose=0, return_dict=True)
    assert scores["loss"] == pytest.approx(expected.mean(), abs=1e-4)

    alone = NeighborGroups(FEATURES, LABELS, neighbors=0)
    assert model.evaluate(alone.dataset(), verbose=0)[0] == pytest.approx(own.mean(), abs=1e-4)


def test_without_the_callback_it_borrows_as_the_callbacks_first_epoch_does():
    (plain, groups), (refreshed, others) = compiled(), compiled()
    history = fit(plain, groups, validation_data=groups.dataset())
    expected = fit(refreshed, others, callbacks=[NeighborRefresh(others)])
    assert history["transfer"] == pytest.approx(expected["transfer"]) and history["transfer"][0] > 0
    assert history["val_loss"][0] > 0


def test_a_saved_model_goes_on_as_if_it_had_not_been():
    model, groups = compiled()
    assert float(model.projection_optimizer.learning_rate) == pytest.approx(1e-4)
    fit(model, groups)
    model.save("model.keras")
    loaded = keras.saving.load_model("model.keras")
    assert loaded.objective == model.objective
    assert all(slot.numpy().any() for slot in loaded.projection_optimizer.variables)
    for each in (model, loaded):
        fit(each, groups)
    for name, variables in model.parts().items():
        for ours, theirs in zip(variables, loaded.parts()[name], strict=True):
            np.testing.assert_array_equal(ours, theirs, err_msg=name)


def test_layers_whose_weights_share_names_get_their_own_back():
    saved, restored = (compiled()[0].model for _ in range(2))
    saved.set_weights([RNG.normal(size=weight.shape) for weight in saved.weights])
    arrays = arrays_of(by_path(saved))
    assert list(arrays) == ["Dense/kernel", "Dense/bias", "Dense.1/kernel", "Dense.1/bias"]
    as_once_stored = {key.replace(".", ":"): value for key, value in arrays.items()}
    assign(by_path(restored), stored_arrays(as_once_stored, 2))
    assert all(map(np.array_equal, saved.get_weights(), restored.get_weights()))
