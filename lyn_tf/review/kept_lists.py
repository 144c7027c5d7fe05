"""Keeps a slow model's lists of captions, so that the page and `lyn apply` write each only once.

They are in `CACHE/lists/v1/MODEL/PICTURE.json`, which is only a shortcut, and may be deleted.
"""

import json
from collections.abc import Sequence
from contextlib import suppress

from lyn_tf.core.files import cache_folder, write_json
from lyn_tf.data import Example
from lyn_tf.methods.prediction import Prediction
from lyn_tf.runs import Run

VERSION = 1
_FIELDS = ("labels", "scores", "confidences")


class KeptLists:
    def __init__(self, run: Run) -> None:
        model = f"{run.model_digest()[:24]}-{run.config.products}"
        self._folder = cache_folder(run.config.cache_dir) / "lists" / f"v{VERSION}" / model

    def of(self, examples: Sequence[Example]) -> dict[int, Prediction]:
        """The lists that it has, by their places in `examples`."""
        found, names = {}, {path.name for path in self._folder.glob("*.json")}
        for place, example in ((n, e) for n, e in enumerate(examples) if _name(e) in names):
            with suppress(OSError, ValueError, KeyError, TypeError):
                saved = json.loads((self._folder / _name(example)).read_bytes())
                labels, scores, confidences = (tuple(saved[name]) for name in _FIELDS)
                found[place] = Prediction(labels, scores, confidences=confidences)
        return found

    def add(self, example: Example, found: Prediction) -> None:
        write_json(self._folder / _name(example), {name: getattr(found, name) for name in _FIELDS})


def _name(example: Example) -> str:
    """Writing a caption into a file leaves this hash as it is."""
    return f"{(example.rendering or example.content).hex()}.json"
