"""What every method shares: its job, the parts of its training, and what its predictor can do.

`lyn_tf.runs.registry` has the table of methods.
"""

import importlib
from types import ModuleType

from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import LINEAR, MLP


def method_module(config: Config) -> ModuleType:
    """The module that has the method's `train(job)` and `load(run)`."""
    tagger = MLP if config.tagger == MLP else LINEAR
    name = config.method_entry.module or config.task_entry.module.format(tagger=tagger)
    return importlib.import_module(f"lyn_tf.{name}")
