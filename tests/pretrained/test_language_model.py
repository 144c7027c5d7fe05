import json
from pathlib import Path

import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from published import write_language_model

from lyn_tf import LynError
from lyn_tf.pretrained.language_model import load_language_model


def assert_as_keras_hub(name, preset, within):
    model = load_language_model(name)
    ids = np.array([model.tokenize(" a dog runs on the grass near the old house")[:9]] * 2)
    ids[1] = ids[1, ::-1]
    theirs = keras_hub.models.Backbone.from_preset(preset, dtype="float32")
    expected = theirs({"token_ids": ids, "padding_mask": np.ones_like(ids)}).numpy()
    inputs, mask = tf.constant(model.embeddings[ids]), np.arange(9) < np.array([[9], [4]])
    np.testing.assert_allclose(model(inputs, mask)[0], expected[mask], atol=within, rtol=within)

    cache = model.start(inputs[:, :3])
    rest, _ = model(inputs[:, 3:], np.ones((2, 6), bool), cache.layers)
    np.testing.assert_allclose(rest, np.concatenate(expected[:, 3:]), atol=within, rtol=within)
    for place in range(3, 9):
        last, cache = model.step(inputs[:, place], [0, 1], cache)
    np.testing.assert_allclose(last, expected[:, 8], atol=within, rtol=within)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_the_outputs_are_those_of_keras_hub_with_and_without_a_cache(kind):
    folder = write_language_model("model", kind)
    assert_as_keras_hub(folder, folder, 1e-4)


def test_sequences_that_branch_and_end_share_a_cache_that_forgets_what_none_has():
    model, rng = (
        load_language_model(write_language_model("model", "gpt2")),
        np.random.default_rng(0),
    )
    ids = rng.integers(len(model.embeddings), size=(3, 2))
    cache = model.start(model.embeddings[ids])
    for parents in ([0, 0, 0, 1, 2, 2], [2, 0, 2, 3, 5], [1, 0, 4, 4, 4], [3, 3]):
        ids = np.c_[ids[parents], rng.integers(len(model.embeddings), size=len(parents))]
        last, cache = model.step(model.embeddings[ids[:, -1]], parents, cache)
        whole, _ = model(model.embeddings[ids], ids >= 0)
        np.testing.assert_allclose(last, whole[ids.shape[1] - 1 :: ids.shape[1]], atol=1e-4)
    groups, _, tokens, _ = cache.layers[0].shape
    assert (groups, tokens) == (1, 5 + 2)


def test_the_gradient_of_the_inputs_is_that_of_keras_hub():
    folder = write_language_model("model", "gpt2")
    model, ids = load_language_model(folder), np.arange(10).reshape(2, 5)
    theirs = keras_hub.models.Backbone.from_preset(folder, dtype="float32")
    table, mask = theirs.token_embedding.embeddings, np.arange(5) < np.array([[5], [3]])
    inputs = tf.Variable(model.embeddings[ids])
    with tf.GradientTape() as tape:
        expected = theirs({"token_ids": ids, "padding_mask": np.ones_like(ids)})[mask]
        losses = [tf.reduce_sum(tf.sin(3 * rows)) for rows in (model(inputs, mask)[0], expected)]
    ours, expected = map(tf.convert_to_tensor, tape.gradient(losses, [inputs, table.value]))
    np.testing.assert_allclose(ours, tf.gather(expected, ids), atol=1e-3, rtol=1e-3)


def test_bfloat16_only_rounds_the_outputs():
    folder, ids = write_language_model("model", "gpt2"), np.arange(10).reshape(2, 5)
    models = [load_language_model(folder, precision) for precision in ("float32", "bfloat16")]
    exact, rounded = (model(model.embeddings[ids], ids >= 0)[0] for model in models)
    assert 0 < np.abs(exact - rounded).max() < 0.1 * np.std(exact)


@pytest.mark.slow
def test_a_published_model_gives_the_outputs_of_keras_hub():
    assert_as_keras_hub("distilbert/distilgpt2", "hf://distilbert/distilgpt2", 5e-3)


def test_a_folder_without_a_known_model_is_named(tmp_path):
    with pytest.raises(LynError, match=r"neither GPT-2 nor a Llama.*--language-model"):
        load_language_model(str(tmp_path))


def test_the_rotary_base_is_read_where_transformers_5_keeps_it():
    old, new = (write_language_model(name, "llama") for name in ("old", "new"))
    config = json.loads(Path(new, "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": config.pop("rope_theta")}
    Path(new, "config.json").write_text(json.dumps(config))
    ids, models = np.arange(10)[None], map(load_language_model, (old, new))
    np.testing.assert_array_equal(*(model(model.embeddings[ids], ids >= 0)[0] for model in models))
