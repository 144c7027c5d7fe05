"""One version of a model, loaded and ready for batches."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap

from lyn_tf.core.console import say
from lyn_tf.serving.exported import blaming_damage, open_export
from lyn_tf.serving.fast_encoder import with_fast
from lyn_tf.serving.server.batching import Tensors
from lyn_tf.serving.server.converting import converted
from lyn_tf.serving.server.refusal import Refusal
from lyn_tf.serving.signatures import PROBLEM, Outputs
from lyn_tf.serving.warm_up import sample

DEFAULT = "serving_default"
IMAGE = "image"
_CODES = {code.value[0]: code for code in StatusCode}


@dataclass(frozen=True, eq=False)
class Signature:
    """`checks_files` is false for an export of the first format, which one bad file can crash."""

    name: str
    definition: SignatureDef
    function: Callable[..., Outputs]
    checks_files: bool

    @property
    def dtypes(self) -> dict[str, tf.DType]:
        """Of the inputs."""
        inputs = self.definition.inputs
        return {name: tf.as_dtype(inputs[name].dtype) for name in sorted(inputs)}

    def run(self, inputs: Tensors) -> Tensors:
        """As TF Serving would."""
        is_safe = self.checks_files or IMAGE not in inputs
        return self._call(inputs) if is_safe else self.run_converted(inputs)

    def run_converted(self, inputs: Tensors) -> Tensors:
        """Takes pictures of any format and colour space."""
        results = [converted(file) for file in inputs[IMAGE]]
        outputs = self._call(inputs | {IMAGE: np.array([file for file, _ in results], object)})
        if PROBLEM in outputs:
            told = zip(results, outputs[PROBLEM], strict=True)
            outputs[PROBLEM] = np.array([why.encode() or own for (_, why), own in told], object)
        return outputs

    def _call(self, inputs: Tensors) -> Tensors:
        given = {name: tf.constant(inputs[name], dtype) for name, dtype in self.dtypes.items()}
        try:
            return {name: values.numpy() for name, values in self.function(**given).items()}
        except tf.errors.OpError as error:
            # The lines before it are a trace, with paths on this machine.
            cause = [line for line in error.message.splitlines() if line and line[0] not in " \t"]
            raise Refusal(cause[-1] if cause else "", _CODES[error.error_code]) from None


class Version:
    """It has answered once when it is made, so that no client waits for its graph to be built."""

    def __init__(self, folder: Path, number: int, *, fast_encoder: bool = False) -> None:
        self.number = number
        self._model, about = open_export(folder)
        with blaming_damage(folder):
            (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
            self.definitions = SignatureDefMap(signature_def=graph.signature_def)
            functions = dict(self._model.signatures)
            if fast_encoder and about.get("fast_encoder"):
                functions[DEFAULT] = with_fast(self._model, about["fast_encoder"])
            elif fast_encoder:
                say(f"{folder} has no fast encoder, so it computes in float32.")
            definitions, checks_files = self.definitions.signature_def, about["version"] > 1
            self.signatures = {
                name: Signature(name, definitions[name], function, checks_files)
                for name, function in functions.items()
            }
            default = self.signatures[DEFAULT]
            default.run({name: sample(name, 1, about["width"]) for name in default.dtypes})
