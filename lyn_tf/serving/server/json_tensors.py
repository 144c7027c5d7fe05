"""Tensors in TF Serving's JSON: by row under `instances`, or by column under `inputs`."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from lyn_tf.serving.server.batching import Tensors
from lyn_tf.serving.server.refusal import Refusal

Dtypes = Mapping[str, tf.DType]  # of a signature's inputs, which are strings or floats

_QUOTED = 256  # characters of a value, in an error
_DEEPEST = 32  # axes
_TYPES = {type(None): "Null", dict: "Object", list: "Array", str: "String"}


def parse(body: bytes) -> dict[str, Any]:
    """Whatever follows the first value is ignored."""
    if not body:
        raise Refusal("JSON Parse error: The document is empty")
    try:
        document, _ = json.JSONDecoder().raw_decode(body.decode(errors="surrogateescape").lstrip())
    except json.JSONDecodeError as error:
        raise Refusal(f"JSON Parse error: {error.msg}. at offset: {error.pos}") from None
    except (RecursionError, ValueError):
        raise Refusal("JSON Parse error: The nesting is too deep, or a number too long") from None
    if not isinstance(document, dict):
        raise _wrong(document, "Is not object")
    if not isinstance(document.get("signature_name", ""), str):
        raise _wrong(
            document, "not formatted correctly. 'signature_name' key must be a string value."
        )
    return document


def read_inputs(document: dict[str, Any], dtypes: Dtypes) -> Tensors:
    if "instances" not in document:
        if "inputs" not in document:
            raise Refusal("Missing 'inputs' or 'instances' key")
        return _from_columns(document["inputs"], dtypes)
    if "inputs" in document:
        raise _wrong(
            document,
            "Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist ",
        )
    if not isinstance(document["instances"], list):
        raise _wrong(document, "Expecting 'instances' to be an list/array")
    if not document["instances"]:
        raise _wrong(document, "No values in 'instances' array")
    return _from_rows(document["instances"], dtypes)


def write_outputs(outputs: Tensors, *, by_row: bool) -> dict[str, Any]:
    """A lone output goes without its name."""
    columns = {name: _listed(outputs[name]) for name in sorted(outputs)}
    key = "predictions" if by_row else "outputs"
    if len(columns) == 1:
        return {key: next(iter(columns.values()))}
    rows = zip(*columns.values(), strict=True)
    return {key: [dict(zip(columns, row, strict=True)) for row in rows] if by_row else columns}


def _from_columns(inputs: Any, dtypes: Dtypes) -> Tensors:
    if not _has_names(inputs):
        if len(dtypes) > 1:
            raise Refusal(
                "inputs is a plain value/list, but expecting an object as multiple input tensors "
                "required as per tensorinfo_map"
            )
        inputs = dict.fromkeys(dtypes, inputs)
    if missing := [name for name in dtypes if name not in inputs]:
        raise Refusal(f"Missing named input: {missing[0]} in 'inputs' object.")
    return {name: _tensor(inputs[name], dtype) for name, dtype in dtypes.items()}


def _from_rows(instances: list[Any], dtypes: Dtypes) -> Tensors:
    are_named = _has_names(instances[0])
    if not are_named and len(dtypes) > 1:
        raise Refusal(
            "instances is a plain list, but expecting list of objects as multiple input tensors "
            "required as per tensorinfo_map"
        )
    columns: dict[str, list[np.ndarray]] = {name: [] for name in dtypes}
    for at, instance in enumerate(instances):
        if _has_names(instance) != are_named:
            mix = "object but got list" if are_named else "value/list but got object"
            raise Refusal(f"Expecting {mix} at item {at} of input list")
        failed = f"Failed to process element: {at}"
        for name, value in (instance if are_named else dict.fromkeys(dtypes, instance)).items():
            try:
                if name not in dtypes:
                    raise Refusal(f"JSON object: does not have named input: {name}")
                columns[name].append(_tensor(value, dtypes[name]))
                _check_alike(columns[name][0], columns[name][-1])
            except Refusal as error:
                key = f" key: {name}" * are_named
                raise Refusal(
                    f"{failed}{key} of 'instances' list. Error: INVALID_ARGUMENT: {error}"
                ) from None
        if are_named and instance.keys() != dtypes.keys():
            raise Refusal(
                f"{failed} of 'instances' list. JSON object: {_quoted(instance)} "
                f"keys must be equal to: {','.join(dtypes)}"
            )
    return {name: np.stack(rows) for name, rows in columns.items()}


def _check_alike(first: np.ndarray, other: np.ndarray) -> None:
    if first.size != other.size:
        raise Refusal(f"Expecting tensor size: {first.size} but got: {other.size}")
    if first.shape != other.shape:
        wanted, given = (",".join(map(str, each.shape)) for each in (first, other))
        raise Refusal(f"Expecting shape [{wanted}] but got: [{given}]")


def _tensor(value: Any, dtype: tf.DType) -> np.ndarray:
    """The first item at each level sets the shape."""
    shape, first = list[int](), value
    while isinstance(first, list) and len(shape) < _DEEPEST:
        shape.append(len(first))
        first = first[0] if first else None
    items = [value]
    for level, size in enumerate(shape):
        for item in items:
            if not isinstance(item, list):
                place = f"{level + 1} in the JSON DOM. Expected at level: {len(shape)}"
                raise _wrong(item, f"found at incorrect level: {place}")
            if len(item) != size:
                place = f"{len(item)} at level: {level} expected size: {size}"
                raise Refusal(f"Encountered list at unexpected size: {place}")
        items = [inner for item in items for inner in item]
    types = set(map(type, items))
    if list in types:
        rank = len(shape)
        raise Refusal(f"Encountered list at unexpected level: {rank} expected < {rank}")
    if dtype == tf.string:
        return np.array(list(map(_bytes, items)), object).reshape(shape)
    if types - {int, float}:
        raise _wrong_type(next(item for item in items if type(item) not in (int, float)), "float")
    try:
        with np.errstate(over="ignore"):
            return np.array(items, dtype.as_numpy_dtype).reshape(shape)
    except OverflowError:
        raise Refusal("JSON Parse error: Number too big to be stored in double.") from None


def _bytes(value: Any) -> bytes:
    if isinstance(value, str):
        try:
            return value.encode(errors="surrogateescape")
        except UnicodeError:
            raise Refusal("JSON Parse error: The surrogate pair in string is invalid.") from None
    if not isinstance(value, dict):
        raise _wrong_type(value, "string")
    if _has_names(value):
        raise _wrong(value, "not formatted correctly for base64 data")
    try:  # line breaks are allowed, and padding may be left out
        text = value["b64"].encode("ascii").translate(None, b" \t\r\n").rstrip(b"=")
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise Refusal("Unable to base64 decode") from None


def _has_names(value: Any) -> bool:
    """Whether it is an object, other than the one that stands for bytes."""
    return isinstance(value, dict) and not (len(value) == 1 and isinstance(value.get("b64"), str))


def _listed(values: np.ndarray) -> list[Any]:
    """Floats get no more digits than they have."""
    if values.dtype == object:
        return np.frompyfunc(lambda text: text.decode(errors="replace"), 1, 1)(values).tolist()
    return values.astype(str).astype(float).tolist()


def _wrong_type(value: Any, wanted: str) -> Refusal:
    found = str(value) if isinstance(value, bool) else _TYPES.get(type(value), "Number")
    return _wrong(value, f"Type: {found} is not of expected type: {wanted}")


def _wrong(value: Any, how: str) -> Refusal:
    return Refusal(f"JSON Value: {_quoted(value)} {how}")


def _quoted(value: Any) -> str:
    text = ""
    for piece in json.JSONEncoder().iterencode(value):
        if len(text := text + piece) >= _QUOTED:
            break
    return text[:_QUOTED]
