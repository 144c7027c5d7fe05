"""Works out all the settings of a run that is about to be trained or resumed."""

from pathlib import Path
from typing import Any

from lyn_tf.config.config import Config
from lyn_tf.config.fields import flag
from lyn_tf.config.files import PATHS, is_named_set, map_paths, paths_in
from lyn_tf.config.stored import LEFT_TO_THE_DATA, filled, given_names, resumed
from lyn_tf.errors import LynError
from lyn_tf.registry import DEFAULT_METHOD, METHODS
from lyn_tf.runs import Run
from lyn_tf.tasks import TASKS

# What a run takes over from the one that it starts from.
_SHAPE = ("encoder", "image_size", "units", "attention", "gate", "projection_units")
INHERITED = (*_SHAPE, "language_model", "fine_tune_blocks", *LEFT_TO_THE_DATA)


def run_to_train(config: Config, objective: object = None, *, writes: bool = True) -> Run:
    """The run that `config` names. One that exists must have been started with those settings."""
    config, own = completed(config), repr(objective) if objective else None
    if own and METHODS[config.method].module:
        raise LynError(f"--method {config.method} takes no objective: choose {DEFAULT_METHOD}")
    run = Run(str(config.out), writes=writes)
    if run.update:
        raise LynError(
            f"{run.path} has been updated since it was trained: "
            "go on with `lyn update`, or give a new --out"
        )
    if run.exists():
        stored = run.description
        changes = (config := resumed(config, stored.config)).differences(stored.config)
        changes += [f"the objective {stored.objective}, not {own}"] * (own != stored.objective)
        if changes:
            raise LynError(
                f"{run.path} was started with {'; '.join(changes)}: "
                "use those settings to resume it, or give a new --out"
            )
    run.config = config
    return run


def completed(config: Config) -> Config:
    """Fills in what depends on the kind of data, and makes paths hold from any folder."""
    builtin = config.data is None or (config.data == "builtin" and is_named_set("builtin"))
    name = (
        "builtin"
        if builtin
        else Path(paths_in(config.data)[0].removeprefix("tfds:")).resolve().stem
    )
    name += f"-{config.method}" * (config.method != DEFAULT_METHOD)
    decoder = METHODS[config.method].decoder or config.decoder
    config = filled(config, out=config.out or f"runs/{name}", decoder=decoder)
    config = _inheriting(config) if config.init_from else config
    needs_no_encoder = builtin or config.detections
    encoder = config.encoder or ("builtin" if needs_no_encoder else TASKS[config.task].encoder)
    changes = absolute_paths(config)
    has_features = config.features or (config.data == "toy" and is_named_set("toy"))
    changes["language_model"] = _model_name(config.language_model)
    return filled(config, **changes, encoder=None if has_features else _model_name(encoder))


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
        asked = name in given_names(config) and not run.exists()
        left_open = (None, "auto") if asked else (getattr(usual, name),)
        if getattr(config, name) not in (*left_open, getattr(theirs, name)):
            raise LynError(
                f"--init-from {source.path} has {flag(name)} {getattr(theirs, name)}: "
                f"leave out {flag(name)}, and it is taken from there"
            )
    return filled(config, **{name: getattr(theirs, name) for name in INHERITED})


def _network(config: Config) -> str | None:
    """Runs can start from each other's weights if this is equal, and not None."""
    method = METHODS[config.method]
    if method.module:
        return TASKS[config.task].model if method.warm_starts else None
    return f"{config.method} baseline" if method.decoder else TASKS[config.task].model
