"""What REST and gRPC both do: find a model, check a request, and answer it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.model_pb2 import ModelSpec

from lyn_tf.serving.server.batching import Batcher, Tensors, queue_is_full
from lyn_tf.serving.server.limits import MOST_HELD, MOST_ROWS
from lyn_tf.serving.server.models import Models
from lyn_tf.serving.server.refusal import Refusal
from lyn_tf.serving.server.version import Signature, Version


class Service:
    """Every method raises `Refusal` for a request that cannot be answered."""

    def __init__(self, models: Models, batcher: Batcher) -> None:
        self.models, self._batcher = models, batcher
        self._held, self._lock = 0, threading.Lock()

    def version(self, spec: ModelSpec) -> Version:
        if not spec.name:
            raise Refusal("ModelSpec has no name specified.")
        if spec.HasField("version_label"):
            raise Refusal(f"Unrecognized servable version label: {spec.version_label}")
        found, is_specific = self.models.served().get(spec.name), spec.HasField("version")
        if found and (not is_specific or spec.version.value == found.number):
            return found
        asked = f"Specific({spec.name}, {spec.version.value})"
        raise Refusal(
            f"Servable not found for request: {asked if is_specific else f'Latest({spec.name})'}",
            StatusCode.NOT_FOUND,
        )

    def status(self, spec: ModelSpec) -> GetModelStatusResponse:
        states, asked = self.models.states(spec.name), "any versions"
        if spec.HasField("version"):
            states = [state for state in states if state.version == spec.version.value]
            asked = f"version {spec.version.value}"
        if not states:
            raise Refusal(f"Could not find {asked} of model {spec.name}", StatusCode.NOT_FOUND)
        return GetModelStatusResponse(model_version_status=states)

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """To be held from before a request of `size` bytes is unpacked until it is answered."""
        with self._lock:
            if self._held + size > MOST_HELD:
                raise queue_is_full()
            self._held += size
        try:
            yield
        finally:
            with self._lock:
                self._held -= size

    def predict(
        self,
        signature: Signature,
        inputs: Tensors,
        *,
        converts: bool = False,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> Tensors:
        """`inputs` have the signature's names and types. If it `converts`, any picture will do."""
        _check_shapes(signature, inputs)
        work = signature.run_converted if converts else signature.run
        return self._batcher.run(work, inputs, is_wanted)


def _check_shapes(signature: Signature, inputs: Tensors) -> None:
    for name, values in inputs.items():
        if not values.ndim:
            raise Refusal("Batching Run() input tensors must have at least one dimension")
        wanted = [axis.size for axis in signature.definition.inputs[name].tensor_shape.dim]
        pairs = zip(wanted, values.shape, strict=False)
        if len(wanted) != values.ndim or any(size not in (-1, given) for size, given in pairs):
            raise Refusal(f"The input {name} must have shape {wanted}, not {list(values.shape)}")
    count, *others = {len(values) for values in inputs.values()}
    if others:
        raise Refusal("Batching Run() input tensors must have equal 0th-dimension size")
    if count > MOST_ROWS:
        raise Refusal(f"Task size {count} is larger than maximum input batch size {MOST_ROWS}")
