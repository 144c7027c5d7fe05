"""Learn the whole range of an image's captions from one, by borrowing from its neighbors.

The names in `__all__` are the public API; all else may change. They are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lyn_tf.config.config import Config
    from lyn_tf.errors import LynError
    from lyn_tf.neighbors.groups import NeighborGroups
    from lyn_tf.neighbors.refresh import NeighborRefresh
    from lyn_tf.training.objective import Objective
    from lyn_tf.training.transfer import NeighborTransfer
    from lyn_tf.workflow.api import evaluate, export, fit, load

__all__ = [
    "Config",
    "LynError",
    "NeighborGroups",
    "NeighborRefresh",
    "NeighborTransfer",
    "Objective",
    "evaluate",
    "export",
    "fit",
    "load",
]

_LIGHT = {
    "Config": "config.config",
    "LynError": "errors",
    **dict.fromkeys(("evaluate", "export", "fit", "load"), "workflow.api"),
}
_NEED_TENSORFLOW = {
    "NeighborGroups": "neighbors.groups",
    "NeighborRefresh": "neighbors.refresh",
    "NeighborTransfer": "training.transfer",
    "Objective": "training.objective",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _NEED_TENSORFLOW:
        importlib.import_module("lyn_tf.runtime").import_tensorflow()
    return getattr(importlib.import_module(f"lyn_tf.{(_LIGHT | _NEED_TENSORFLOW)[name]}"), name)


def __dir__() -> list[str]:
    return __all__
