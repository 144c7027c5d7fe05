"""Refuses settings that are each right, but do not go together."""

import dataclasses
from typing import TYPE_CHECKING

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import flag
from lyn_tf.data.tasks import TASKS
from lyn_tf.runs.options import GrammarOptions
from lyn_tf.runs.registry import AUTO, METHODS, OF_THE_LINEAR_TAGGER, TAG_TASKS, VLM_DECODER

if TYPE_CHECKING:
    from lyn_tf.runs.config import Config


def check_together(config: "Config") -> None:
    method, task = config.method_entry, TASKS[config.task]
    if config.min_length > config.max_length:
        raise LynError(f"--min-length must be at most --max-length, {config.max_length}")
    if task.is_tagging and config.task not in method.tasks:
        others = ", ".join(name for name, each in METHODS.items() if config.task in each.tasks)
        raise LynError(f"--method {config.method} does not tag: choose from {others}")
    if config.task not in method.tasks or (config.tune and not task.is_tagging):
        asked = "--tune" if config.tune else f"--method {config.method}"
        wanted = " or ".join(TAG_TASKS if config.tune else method.tasks)
        raise LynError(f"{asked} is for {wanted}: give --task {wanted}, or leave it out")
    if config.goal not in (None, *task.goals):
        raise LynError(f"--goal {config.goal} is no score of --task {config.task}: choose another")
    if config.final_fit and method.module:
        raise LynError(f"--method {config.method} has no --final-fit: leave it out")
    for name in (name for name in OF_THE_LINEAR_TAGGER if getattr(config, name) is not None):
        if not task.is_tagging:
            raise LynError(f"{flag(name)} is for tags: give --task tags, or leave it out")
    for name in (field.name for field in dataclasses.fields(GrammarOptions)):
        if getattr(config, name) is not None and GrammarOptions not in method.options:
            raise LynError(f"--method {config.method} takes no {flag(name)}: leave it out")
    if config.detection_threshold is not None and not config.detections:
        raise LynError("--detection-threshold is for --detections: give both, or neither")
    if config.decoder == VLM_DECODER and not task.is_tagging:
        for asked in (
            *(flag(name) for name in ("features", "fine_tune_blocks") if getattr(config, name)),
            *[f"--method {config.method}"] * bool(method.module),
        ):
            raise LynError(f"--decoder {VLM_DECODER} does not work with {asked}: drop either")
    if method.decoder and config.decoder not in (AUTO, method.decoder):
        raise LynError(
            f"--method {config.method} has the {method.decoder} decoder: leave out --decoder"
        )
