"""Keeps TF Serving's `models.config` in step with the exports beside it."""

from pathlib import Path

from filelock import FileLock
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from lyn_tf.core.console import say
from lyn_tf.core.files import write_text
from lyn_tf.serving.export import ABOUT, versions

FOLDER = "saved_models"
_MOUNT = "/models/"  # where the Compose file puts that folder


def list_models(folder: Path) -> None:
    """Adds the exports in `folder`, and drops any that has gone, which the server would wait for.

    Whatever else the user has set there stays.
    """
    path = folder / "models.config"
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
        config = ModelServerConfig(model_config_list={"config": kept})
        taken = {text.rstrip("/") for model in kept for text in (model.name, model.base_path)}
        for each in sorted(folder.iterdir()):
            is_export = any((version / ABOUT).is_file() for version in versions(each))
            if (
                is_export
                and each.name.isprintable()
                and not taken & {each.name, _MOUNT + each.name}
            ):
                config.model_config_list.config.add(
                    name=each.name, base_path=_MOUNT + each.name, model_platform="tensorflow"
                )
        if list(config.model_config_list.config) != list(listed):
            write_text(path, text_format.MessageToString(config))
