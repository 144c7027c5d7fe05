"""The files of a published model, from Hugging Face or from a folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError


class MissingFile(LynError):
    """The model has no such file, as opposed to one that could not be fetched."""


def is_on_hub(name: str) -> bool:
    return name.startswith("hf://") or (
        "/" in name and "://" not in name and not Path(name).is_dir()
    )


def model_file(name: str, filename: str, revision: str | None = None) -> Path:
    """Gives a file of a Hugging Face model or of a folder. A cached file needs no network.

    Without a `revision`, that is the one in the cache, or else the newest.
    """
    missing = MissingFile(f"the model {name!r} has no {filename}: add it, or choose another model")
    if not is_on_hub(name):
        if not Path(name, filename).is_file():
            raise missing
        return Path(name, filename)
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    repository = name.removeprefix("hf://")
    try:
        cached = try_to_load_from_cache(repository, filename, revision=revision)
        found = cached or hf_hub_download(repository, filename, revision=revision)
    except Exception as error:  # the hub's client has errors of its own, and its HTTP library's
        unreached = isinstance(error, errors.LocalEntryNotFoundError)
        if isinstance(error, errors.EntryNotFoundError) and not unreached:
            raise missing from error
        raise cannot_load(name, error, filename) from error
    if not isinstance(found, str):  # the cache remembers that there is no such file
        raise missing
    return Path(found)


def published_json(name: str, filename: str, revision: str | None = None) -> dict[str, Any]:
    """Gives a JSON file that the publisher put beside the weights, or nothing if there is none."""
    with suppress(MissingFile):
        return json.loads(model_file(name, filename, revision).read_bytes())
    return {}


def revision_of(name: str, asked: str | None = None) -> str | None:
    """Gives the commit of a model on Hugging Face, after which the cache names its folder."""
    return model_file(name, "config.json", asked).parent.name if is_on_hub(name) else None


def local_preset(name: str, revision: str | None) -> str:
    """Gives a folder for a Hugging Face name, since keras-hub itself takes no revision."""
    if not is_on_hub(name):
        return name
    from huggingface_hub import snapshot_download

    weights, index = "model.safetensors", "model.safetensors.index.json"
    if "registered_name" in published_json(name, "config.json", revision):  # in Keras's own format
        weights, index = "model.weights.h5", "model.weights.json"
        published_json(name, "image_converter.json", revision)
    try:
        return str(model_file(name, weights, revision).parent)
    except MissingFile:
        if not published_json(name, index, revision):
            raise
    shards = weights.replace("model", "model*")
    return snapshot_download(name.removeprefix("hf://"), revision=revision, allow_patterns=shards)


def cannot_load(name: str, error: Exception, filename: str = "") -> LynError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0]
    return LynError(
        f"cannot download or load {f'{filename} of ' * bool(filename)}the encoder {name!r} "
        f"({cause[:160]}): check the name and the network, or give --encoder a folder that holds "
        "the model, or use --encoder builtin"
    )
