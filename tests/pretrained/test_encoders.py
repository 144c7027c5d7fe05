"""The pretrained encoders. These tests download them."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from scipy.special import erf, softmax

from lyn_tf.core.errors import LynError
from lyn_tf.data.scenes import scene
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.image_encoder import ImageEncoder

pytestmark = pytest.mark.slow
SIGLIP = "google/siglip-base-patch16-224"


def dense_of(w):
    return lambda x, name: (
        x @ w[f"{name}.weight"].reshape(len(w[f"{name}.bias"]), -1).T + w[f"{name}.bias"]
    )


def norm_of(w):
    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    return norm


def attend(*parts):
    """Of queries, keys and values, in heads of 64."""
    q, k, v = (part.reshape(len(part), -1, 64).transpose(1, 0, 2) for part in parts)
    mixed = softmax(q @ k.transpose(0, 2, 1) / 8, -1) @ v
    return mixed.transpose(1, 0, 2).reshape(parts[0].shape)


def published_dinov2(data):
    """DINOv2-small in NumPy, straight from the publisher's files, at its native 518 pixels."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    w = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    with open(hf_hub_download("facebook/dinov2-small", "preprocessor_config.json")) as file:  # noqa: PTH123
        preprocessing = json.load(file)
    dense, norm = dense_of(w), norm_of(w)

    image = Image.open(io.BytesIO(data)).resize((518, 518), Image.Resampling.BICUBIC)
    x = (np.asarray(image) / 255 - preprocessing["image_mean"]) / preprocessing["image_std"]
    x = x.astype("f").reshape(37, 14, 37, 14, 3).transpose(0, 2, 4, 1, 3).reshape(37 * 37, -1)
    x = np.vstack(
        [w["embeddings.cls_token"][0], dense(x, "embeddings.patch_embeddings.projection")]
    )
    x += w["embeddings.position_embeddings"][0]
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        normed, parts = norm(x, f"{layer}.norm1"), ("query", "key", "value")
        mixed = attend(*(dense(normed, f"{layer}.attention.attention.{part}") for part in parts))
        x += dense(mixed, f"{layer}.attention.output.dense") * w[f"{layer}.layer_scale1.lambda1"]
        inner = dense(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        inner = inner * (1 + erf(inner / 2**0.5)) / 2
        x += dense(inner, f"{layer}.mlp.fc2") * w[f"{layer}.layer_scale2.lambda1"]
    return norm(x, "layernorm")[0]


def published_siglip(pixels):
    """SigLIP-base in NumPy, from the publisher's weights. Gives the pooled row and the patches."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    w = load_file(hf_hub_download(SIGLIP, "model.safetensors"))
    w = {name.removeprefix("vision_model."): value for name, value in w.items()}
    dense, norm = dense_of(w), norm_of(w)

    def mlp(x, name):
        x = dense(x, f"{name}.mlp.fc1")
        return dense(x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x**3))) / 2, f"{name}.mlp.fc2")

    x = (pixels / 127.5 - 1).reshape(14, 16, 14, 16, 3).transpose(0, 2, 4, 1, 3).reshape(196, -1)
    x = dense(x, "embeddings.patch_embedding") + w["embeddings.position_embedding.weight"]
    for layer in (f"encoder.layers.{number}" for number in range(12)):
        normed = norm(x, f"{layer}.layer_norm1")
        mixed = attend(*(dense(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"))
        x += dense(mixed, f"{layer}.self_attn.out_proj")
        x += mlp(norm(x, f"{layer}.layer_norm2"), layer)
    x = norm(x, "post_layernorm")
    kernel, bias = w["head.attention.in_proj_weight"], w["head.attention.in_proj_bias"]
    q, _, _ = np.split(w["head.probe"][0] @ kernel.T + bias, 3, 1)
    _, k, v = np.split(x @ kernel.T + bias, 3, 1)
    pooled = dense(attend(q, k, v), "head.attention.out_proj")
    return pooled + mlp(norm(pooled, "head.layernorm"), "head"), x


def test_siglip_gives_the_publishers_features_at_its_own_size():
    image = Image.open(io.BytesIO(scene("a test").draw())).convert("RGB").resize((224, 224))
    pixels = np.asarray(image, "f")
    (rows,) = load_encoder(SIGLIP).encode(pixels[None]).numpy()
    pooled, patches = published_siglip(pixels)
    regions = patches.reshape(7, 2, 7, 2, -1).mean((1, 3)).reshape(49, -1)
    np.testing.assert_allclose(rows, np.vstack([pooled, regions]), atol=5e-3)
    with pytest.raises(LynError, match="only 224 pixels"):
        load_encoder(SIGLIP, 196)


def test_dinov2_gives_the_publishers_features():
    data = scene("a test").draw()
    encoder = ImageEncoder(load_encoder("facebook/dinov2-small", 518), xla=False, batch_size=1)
    (rows,) = encoder([lambda: data])
    expected = published_dinov2(data)
    assert rows.shape == (50, 384)
    assert np.linalg.norm(rows[0] - expected) < 0.05 * np.linalg.norm(expected)


def test_mixed_precision_gives_close_features_from_the_same_weights():
    exact, low = (
        load_encoder("facebook/dinov2-small", 56, kind) for kind in ("float32", "bfloat16")
    )
    assert exact.key.weights == low.key.weights
    (first,), (second,) = (
        ImageEncoder(encoder, xla=False, batch_size=1)([scene("one").draw])
        for encoder in (exact, low)
    )
    assert (first != second).any() and np.corrcoef(first.ravel(), second.ravel())[0, 1] > 0.98


def test_resnet_gives_a_grid_whose_mean_is_the_whole_image():
    encoder = ImageEncoder(load_encoder("timm/resnet50.a1_in1k"), xla=False)
    first, second = encoder([scene("one").draw, scene("another").draw])
    assert first.shape == (50, 2048) and (first != second).any()
    np.testing.assert_allclose(first[0], first[1:].astype("f").mean(0), rtol=0.01, atol=1e-3)
