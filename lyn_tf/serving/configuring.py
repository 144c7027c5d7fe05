"""Writes what TF Serving needs beside exports: a Compose file, batching and the list of models."""

from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from lyn_tf.core.console import say
from lyn_tf.core.files import write_text
from lyn_tf.serving.folders import models_in, versions

_SHARED = "saved_models"
_LIST = "models.config"
_MOUNT = "/models/"  # where the Compose file puts its own folder


def configure(model: Path) -> None:
    """Makes a folder of versions ready to be served, and also `saved_models` if it lies there."""
    own = _entry(model.resolve().name, _MOUNT.rstrip("/"))
    _add_lacking(model, {_LIST: _text([own])})
    if model.parent.name == _SHARED:
        _add_lacking(model.parent, {})
        _list_models(model.parent)


def _add_lacking(folder: Path, more: dict[str, str]) -> None:
    """A file that is there already stays, since the user may have changed it."""
    stock = (files(__package__) / "tf_serving").iterdir()
    for name, text in ({file.name: file.read_text("utf-8") for file in stock} | more).items():
        if not (folder / name).exists():
            write_text(folder / name, text)


def _list_models(folder: Path) -> None:
    """Adds the exports in `folder`, and drops any that has gone, which the server would wait for.

    Whatever else the user has set there stays.
    """
    path = folder / _LIST
    with FileLock(folder / ".lock"):
        try:
            text = path.read_text("utf-8") if path.exists() else ""
            listed = text_format.Parse(text, ModelServerConfig()).model_config_list.config
        except (text_format.ParseError, UnicodeError) as error:
            say(f"{path} cannot be read ({error}), so it was left as it is: mend or delete it.")
            return
        kept = [
            model
            for model in listed
            if not model.base_path.startswith(_MOUNT)
            or versions(folder / model.base_path.removeprefix(_MOUNT))
        ]
        taken = {text.rstrip("/") for model in kept for text in (model.name, model.base_path)}
        new = [name for name in models_in(folder) if not taken & {name, _MOUNT + name}]
        if new or kept != list(listed):
            write_text(path, _text(kept + [_entry(name, _MOUNT + name) for name in new]))


def _entry(name: str, base_path: str) -> ModelConfig:
    valid = name.encode(errors="backslashreplace").decode()
    return ModelConfig(name=valid, base_path=base_path, model_platform="tensorflow")


def _text(models: list[ModelConfig]) -> str:
    return text_format.MessageToString(ModelServerConfig(model_config_list={"config": models}))
