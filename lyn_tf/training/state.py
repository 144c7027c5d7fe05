"""Variables to named arrays and back."""

from collections.abc import Iterable

import keras
import numpy as np

from lyn_tf.errors import LynError

Arrays = dict[str, np.ndarray]


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": value for name, value in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in arrays.items() if name.startswith(start)}


def arrays_of(variables: Iterable[keras.Variable]) -> Arrays:
    return {variable.name: variable.numpy() for variable in variables}


def grow(variables: Iterable[keras.Variable], arrays: Arrays) -> None:
    """Starts from another run's `arrays`. What has no counterpart there stays as it is."""
    for variable in variables:
        if (older := arrays.get(variable.name)) is not None:
            value = variable.numpy()
            value[tuple(map(slice, older.shape))] = older
            variable.assign(value)


def assign(variables: Iterable[keras.Variable], arrays: Arrays) -> None:
    """Every variable must be there: nothing is left at its starting value in silence."""
    for variable in variables:
        value = arrays.get(variable.name)
        if value is None or value.shape != tuple(variable.shape):
            raise LynError(
                f"the run's checkpoint does not fit its run.json at {variable.name}: "
                "restore both from one copy, or train into a new --out"
            )
        variable.assign(value)
