"""Completes what a command asks for, as far as that needs no look at the data."""

from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import flag
from lyn_tf.core.settings_files import PATHS, is_named_set, map_paths, paths_in
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import AUTO

LEFT_TO_THE_DATA: tuple[str, ...] = ("decoder", "tagger", "word_prior", "fast_encoder")
LEFT_TO_THE_DATA += ("language_model", "language_revision")
# What a run takes over from the one that it starts from.
_SHAPE = ("encoder", "image_size", "units", "attention", "gate", "projection_units")
INHERITED = (*_SHAPE, "fine_tune_blocks", *LEFT_TO_THE_DATA)


def full_request(config: Config) -> Config:
    """Adds the run folder and the encoder, and makes paths hold from any folder."""
    builtin = config.data is None or (config.data == "builtin" and is_named_set("builtin"))
    name = (
        "builtin"
        if builtin
        else Path(paths_in(config.data)[0].removeprefix("tfds:")).resolve().stem
    )
    name += f"-{config.method}" * (config.method != AUTO)
    decoder = config.method_entry.decoder or config.decoder
    config = config.with_derived(out=config.out or f"runs/{name}", decoder=decoder)
    config = _inheriting(config) if config.init_from else config
    needs_no_encoder = builtin or config.detections
    encoder = config.encoder or ("builtin" if needs_no_encoder else config.task_entry.encoder)
    changes = absolute_paths(config)
    has_features = config.features or (config.data == "toy" and is_named_set("toy"))
    changes["language_model"] = config.language_model and _model_name(config.language_model)
    return config.with_derived(**changes, encoder=None if has_features else _model_name(encoder))


def absolute_paths(config: Config) -> dict[str, Any]:
    """The settings that are paths, as they hold from any folder."""

    def absolute(path: str) -> str:
        return str(Path(path).expanduser().absolute())

    paths = {key: map_paths(getattr(config, key), absolute) for key in PATHS}
    paths["data"] = map_paths(
        config.data, lambda path: path if is_named_set(path) else absolute(path)
    )
    return {key: value for key, value in paths.items() if value is not None}


def _model_name(name: str) -> str:
    return str(Path(name).resolve()) if "/" in name and Path(name).is_dir() else name


def _inheriting(config: Config) -> Config:
    """Takes the model's shape from `init_from`, or from the run itself once that has begun."""
    run, source = (Run(Path(str(path)).expanduser()) for path in (config.out, config.init_from))
    if run.path.resolve() == source.path.resolve():
        raise LynError(f"--init-from {source.path} is the run itself: give a new --out")
    if not _network(config):
        raise LynError(f"--method {config.method} has no weights: leave out --init-from")
    theirs = (run if run.exists() else source).config
    if not run.exists():
        source.require_model()
    if _network(theirs) != _network(config):
        raise LynError(
            f"--init-from {source.path} is a {_network(theirs) or f'{theirs.method} baseline'}, "
            f"and this run a {_network(config)}: start from a run of the same kind"
        )
    usual = Config(preset=config.preset, task=config.task)
    for name in INHERITED:
        # A run that has begun was started with this command, so a usual value is no contradiction.
        asked = name in config.given and not run.exists()
        left_open = (None, AUTO) if asked else (getattr(usual, name),)
        if getattr(config, name) not in (*left_open, getattr(theirs, name)):
            raise LynError(
                f"--init-from {source.path} has {flag(name)} {getattr(theirs, name)}: "
                f"leave out {flag(name)}, and it is taken from there"
            )
    return config.with_derived(**{name: getattr(theirs, name) for name in INHERITED})


def _network(config: Config) -> str | None:
    """Runs can start from each other's weights if this is equal, and not None."""
    method = config.method_entry
    if method.module:
        return config.task_entry.model if method.warm_starts else None
    return f"{config.method} baseline" if method.decoder else config.task_entry.model
