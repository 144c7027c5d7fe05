import numpy as np
import tensorflow as tf
from servers import meta_graph, through_c_api

from lyn_tf.core.at_load import at_load, exporting


def squared(matrix):
    return matrix @ tf.transpose(matrix)


def test_a_value_is_computed_by_the_loader_and_is_not_in_the_files(tmp_path):
    column = np.linspace(-1, 1, 500, dtype=np.float32)[:, None]
    module = tf.Module()
    module.column = tf.Variable(column)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="rows")])
    def answer(rows):
        twice = at_load(squared, module.column) + at_load(squared, module.column)
        return {"rows": tf.gather(twice, tf.strings.to_number(rows, tf.int32))}

    with exporting() as module.initializer:
        signature = answer.get_concrete_function()
    module.computed = module.initializer.variables
    tf.saved_model.save(module, str(tmp_path), signature)

    assert len(module.computed) == 1
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 4 * 500**2 / 10
    assert "MatMul" not in {op.type for op in signature.graph.get_operations()}
    assert "__saved_model_init_op" in meta_graph(tmp_path).signature_def
    expected = 2 * (column @ column.T)[[3, 400]]
    (served,) = through_c_api(tmp_path, [("serving_default", {"rows": ["3", "400"]})])
    np.testing.assert_allclose(served["rows"], expected, rtol=1e-6)
    loaded = tf.saved_model.load(str(tmp_path))
    found = loaded.signatures["serving_default"](rows=tf.constant(["3", "400"]))
    np.testing.assert_allclose(found["rows"], expected, rtol=1e-6)
    np.testing.assert_allclose(at_load(squared, module.column), column @ column.T, rtol=1e-6)
