"""Finds a lineup's pictures, and makes small copies of them."""

import dataclasses
import io
from collections.abc import Mapping
from typing import Any

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.data import Example, sources
from lyn_tf.data.previews import preview
from lyn_tf.evaluation.reports.lineup import Lineup
from lyn_tf.runs.config import Config


def find_pictures(lineup: Lineup, overrides: Mapping[str, Any]) -> dict[str, Example]:
    """Reads the data that the first run names. `overrides` are settings that say otherwise."""
    config = next((o.run.description.config for o in lineup.outputs if o.run), Config())
    settings: dict[str, Any] = {"features": None, "allow_missing": True, "strict": False}
    moved: dict[str, Any] = {"images": None} if "data" in overrides else {}
    config = dataclasses.replace(config, **settings | moved | dict(overrides))
    return {example.name: example for example in sources.read(config.data, config).examples}


def gallery_pictures(lineup: Lineup, overrides: Mapping[str, Any]) -> dict[str, Example]:
    """Gives what `find_pictures` finds, and says what is lacking. Only a wrong flag is an error."""
    try:
        pictures = find_pictures(lineup, overrides)
    except LynError as error:
        if overrides.keys() & {"data", "images"}:
            raise
        say(f"The pictures could not be read ({error}).")
        pictures = {}
    on_features = all(o.run and o.run.description.encoder is None for o in lineup.outputs)
    if (missing := len(lineup.references.keys() - pictures.keys())) and not on_features:
        say(f"The gallery lacks {missing:,} pictures: say where they are with --data or --images.")
    return pictures


def thumbnail(example: Example | None, side: int, quality: int) -> bytes | None:
    """A WebP without the file's metadata. None if there is no such picture."""
    if example is None or (image := preview(example, side)) is None:
        return None
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=quality, method=2)
    return buffer.getvalue()
