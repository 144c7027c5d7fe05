"""SigLIP's towers, small and with random weights, against NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from published import write_deep_siglip
from safetensors.numpy import load_file
from scipy.special import softmax

from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.networks import image_network
from lyn_tf.pretrained.store import FeatureStore
from lyn_tf.pretrained.text_tower import TextTower

PIXELS = np.random.default_rng(0).uniform(0, 255, (5, 16, 16, 3)).astype("f")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_deep_siglip(tmp_path_factory.mktemp("siglip"))


class Reference:
    def __init__(self, folder, tower, rounded=False):
        self.w = {
            k.removeprefix(tower): v for k, v in load_file(f"{folder}/model.safetensors").items()
        }
        self.rounded = rounded

    def dense(self, x, name, part=slice(None)):
        bias = self.w[f"{name}bias"][part]
        kernel = self.w[f"{name}weight"][part].reshape(len(bias), -1)
        step = np.abs(kernel).max(1, keepdims=True) / 127
        return x @ (np.round(kernel / step) * step if self.rounded else kernel).T + bias

    def norm(self, x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def mlp(self, x, name):
        x = self.dense(x, f"{name}.mlp.fc1.")
        x = x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x**3))) / 2
        return self.dense(x, f"{name}.mlp.fc2.")

    def attend(self, *parts):
        q, k, v = (part.reshape(len(part), 2, 16).transpose(1, 0, 2) for part in parts)
        shares = softmax(q @ k.transpose(0, 2, 1) / 4, -1)
        return (shares @ v).transpose(1, 0, 2).reshape(-1, 32)

    def blocks(self, x, depth):
        x = x + self.w["embeddings.position_embedding.weight"]
        for number in range(depth):
            name = f"encoder.layers.{number}"
            seen = self.norm(x, f"{name}.layer_norm1")
            parts = (self.dense(seen, f"{name}.self_attn.{part}_proj.") for part in "qkv")
            mixed = self.attend(*parts)
            x = x + self.dense(mixed, f"{name}.self_attn.out_proj.")
            x = x + self.mlp(self.norm(x, f"{name}.layer_norm2"), name)
        return x

    def image(self, pixels):
        x = (pixels / 127.5 - 1).reshape(4, 4, 4, 4, 3).transpose(0, 2, 4, 1, 3).reshape(16, -1)
        x = self.blocks(self.dense(x, "embeddings.patch_embedding."), 3)
        x = self.norm(x, "post_layernorm")
        parts = [
            self.dense(rows, "head.attention.in_proj_", slice(32 * at, 32 * at + 32))
            for at, rows in enumerate((self.w["head.probe"][0], x, x))
        ]
        pooled = self.dense(self.attend(*parts), "head.attention.out_proj.")
        return np.vstack([pooled + self.mlp(self.norm(pooled, "head.layernorm"), "head"), x])


def error(found, expected):
    return np.linalg.norm(np.asarray(found) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-5), ("bfloat16", 0.02)])
def test_the_exact_encoder_is_the_published_network(folder, precision, most):
    expected = np.stack([Reference(folder, "vision_model.").image(each) for each in PIXELS])
    assert error(load_encoder(folder, precision=precision).encode(PIXELS), expected) < most


def test_the_fast_encoder_is_that_with_rounded_kernels(folder, tmp_path):
    reference = Reference(folder, "vision_model.", rounded=True)
    expected = np.stack([reference.image(each) for each in PIXELS])
    exact, fast = load_encoder(folder), load_encoder(folder, fast=True)
    exported = load_encoder(folder, like=fast.key)
    assert error(exported.encode(PIXELS), expected) < 1e-5 < error(exact.encode(PIXELS), expected)
    assert {each.dtype for each in exported.variables if each.shape == (32, 32)} == {tf.int8}

    rows = tf.function(fast.encode)(PIXELS)
    assert 1e-4 < error(rows, expected) < 0.03
    np.testing.assert_array_equal(fast.encode(PIXELS[3:4]), rows[3:4])
    assert len({FeatureStore(tmp_path, each.key).folder for each in (exact, fast, exported)}) == 3

    # Any other product would be left to kernels that are ten times as slow.
    interpreter = fast.encode._idle.queue[0]
    products = [op for op in interpreter._get_ops_details() if op["op_name"] == "FULLY_CONNECTED"]
    assert len(products) == 1 + 6 * 4


@pytest.mark.parametrize("cut", [0, 1, 2])
def test_the_parts_of_a_tower_make_up_the_whole(folder, cut):
    tower = load_encoder(folder, fast=True).tower
    below = image_network(tower, "float32", stop=cut)[0](PIXELS)
    assert below.shape[1:] == (16, 32)
    whole = image_network(tower, "float32")[0](PIXELS).numpy()
    assert error(image_network(tower, "float32", start=cut)[0](below), whole) < 1e-5


def test_the_hash_of_the_weights_is_the_one_that_stored_runs_have(folder):
    """As release 3736e09 computed it for these weights."""
    assert load_encoder(folder).key.weights.startswith("3d0be48a0ffb388d")


@pytest.mark.parametrize(("fast", "most"), [(False, 2e-3), (True, 0.04)])
def test_the_text_tower_is_the_published_network(folder, tmp_path, fast, most):
    texts = [f"a {letter * 3} thing" for letter in "abcdefghij"]
    tower = TextTower(load_encoder(folder, fast=fast).key, tmp_path)
    reference, expected = Reference(folder, "text_model."), []
    for ids in map(tower._tokenizer(24), texts):
        x = reference.blocks(reference.w["embeddings.token_embedding.weight"][ids], 1)
        expected.append(reference.dense(reference.norm(x[-1], "final_layer_norm"), "head."))
    assert error(tower(texts), expected / np.linalg.norm(expected, axis=1, keepdims=True)) < most
