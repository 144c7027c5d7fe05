"""Learn the whole range of an image's captions from one, by borrowing from its neighbors.

The names in `__all__` and `__version__` are the public API. They are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lyn_tf.app.api import Fitted, evaluate, export, fit, load
    from lyn_tf.app.library import Collection
    from lyn_tf.app.model import Model
    from lyn_tf.app.results import Result, Results
    from lyn_tf.core.errors import LynError
    from lyn_tf.methods.prediction import Prediction
    from lyn_tf.runs.config import Config
    from lyn_tf.transfer.groups import NeighborGroups
    from lyn_tf.transfer.neighbor_transfer import NeighborTransfer
    from lyn_tf.transfer.objective import Objective
    from lyn_tf.transfer.refresh import NeighborRefresh

__version__ = "0.1.0"
__all__ = [
    "Collection",
    "Config",
    "Fitted",
    "LynError",
    "Model",
    "Prediction",
    "Result",
    "Results",
    "evaluate",
    "export",
    "fit",
    "load",
]
__all__ += ["NeighborGroups", "NeighborRefresh", "NeighborTransfer", "Objective"]

_LIGHT = {"Config": "runs.config", "LynError": "core.errors", "Prediction": "methods.prediction"}
_LIGHT |= {"Collection": "app.library", "Result": "app.results", "Results": "app.results"}
_NEED_TENSORFLOW = {
    "NeighborGroups": "transfer.groups",
    "NeighborRefresh": "transfer.refresh",
    "NeighborTransfer": "transfer.neighbor_transfer",
    "Objective": "transfer.objective",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _NEED_TENSORFLOW:
        importlib.import_module("lyn_tf.core.runtime").import_tensorflow()
    module = (_LIGHT | _NEED_TENSORFLOW).get(name, "app.api")
    return getattr(importlib.import_module(f"lyn_tf.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
