"""Turns a model's variables into the named arrays of a checkpoint, and back."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from lyn_tf.core.errors import LynError

if TYPE_CHECKING:
    import keras

Arrays = dict[str, np.ndarray]
Variables = Mapping[str, "keras.Variable"]


def by_path(layer: "keras.Layer") -> dict[str, "keras.Variable"]:
    """Each weight under the names of its layers and its own, such as `WordPrior/vectors`.

    Those names are part of the stored format. So every layer must be given one: Keras would number
    it by how many the process has made before.
    """
    paths: dict[str, keras.Variable] = {}
    for part in getattr(layer, "layers", ()):
        stem, _, number = part.name.rpartition("_")
        if number.isdigit() and stem.replace("_", "") == type(part).__name__.lower():
            raise ValueError(f"{layer.name} has a {type(part).__name__} with no name: give it one")
        if any(path.startswith(f"{part.name}/") for path in paths):
            raise ValueError(f"{layer.name} has two layers of one name, {part.name}: rename one")
        paths |= {f"{part.name}/{path}": weight for path, weight in by_path(part).items()}
    inner = set(map(id, paths.values()))
    # A layer that is built at its first call has its callers' names in its weights' paths.
    weights = (weight for weight in layer.weights if id(weight) not in inner)
    own = {f"/{w.path}".rpartition(f"/{layer.name}/")[2].lstrip("/"): w for w in weights}
    if len(own | paths) < len(layer.weights):
        raise ValueError(f"{layer.name} has two weights of one name: rename one")
    return own | paths


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": value for name, value in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in arrays.items() if name.startswith(start)}


def arrays_of(variables: Variables) -> Arrays:
    return {path: variable.numpy() for path, variable in variables.items()}


def assign(variables: Variables, arrays: Arrays, *, growing: bool = False) -> None:
    """Every variable must be in `arrays`, so that none keeps its starting value unnoticed.

    A model that is `growing` starts from another run's arrays, which may be smaller or lacking.
    """
    for path, variable in variables.items():
        value = arrays.get(path)
        if growing:
            older, value = value, variable.numpy()
            if older is not None:
                value[tuple(map(slice, older.shape))] = older
        if value is None or value.shape != tuple(variable.shape):
            raise LynError(
                f"the run's checkpoint does not fit its run.json at {path}: "
                "restore both from one copy, or train into a new --out"
            )
        variable.assign(value)
