import keras
import numpy as np
import pytest
import tensorflow as tf

from lyn_tf.pretrained.fusing import fuse_dense_layers


def block(dtype):
    """As a transformer's, with a layer that has no bias and so is left alone."""
    tokens = keras.Input((5, 16))
    x = keras.layers.MultiHeadAttention(2, 8, dtype=dtype)(tokens, tokens)
    x = keras.layers.Dense(32, "gelu", dtype=dtype)(x)
    x = keras.layers.Dense(32, "relu", use_bias=False, dtype=dtype)(x)
    model = keras.Model(tokens, keras.layers.Dense(16, dtype=dtype)(x))
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.3, weight.shape) for weight in model.weights])
    return model


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("mixed_bfloat16", 0.05)])
def test_a_fused_model_answers_as_keras_does(dtype, tolerance):
    tokens = np.random.default_rng(1).standard_normal((3, 5, 16), np.float32)
    expected, model = block("float32")(tokens).numpy(), block(dtype)
    fuse_dense_layers(model)
    graph = tf.function(model).get_concrete_function(tf.TensorSpec([None, 5, 16]))
    error = tf.cast(graph(tokens), tf.float32).numpy() - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)
    kinds = [operation.type for operation in graph.graph.get_operations()]
    assert kinds.count("BiasAdd") == 6 and "Erf" in kinds and "Erfc" not in kinds
