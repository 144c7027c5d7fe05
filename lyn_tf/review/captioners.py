"""Keeps a folder's captioner in step with its captions, by training in another process.

Each model is a run in `CACHE/libraries/FOLDER/N/`, which is only a shortcut, and may be deleted.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lyn_tf.collection.collection import Collection
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import write_json
from lyn_tf.core.settings import flag
from lyn_tf.data import Example
from lyn_tf.data.meaning import spaced
from lyn_tf.data.previews import preview
from lyn_tf.data.selection import draw
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import FEWEST_LEARNED

MOST_LEARNED = 100  # captions; more would take long, and gain little
_SIDE, _UNCAPTIONED = 1024, 2  # pixels; the pictures of a model that learns nothing
_GIVEN = "captions.json"  # those that a model was given, once it is finished
_HANDED_ON = ("encoder", "language_model", "decoder", "cache_dir")


class Captioners:
    """`run` is a folder's. The first model is the published one, so that there is one soon."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._process: subprocess.Popen | None = None
        self._learning = list[str]()  # the captions of the model that is being made
        self.newest = self._newest()

    def is_busy(self) -> bool:
        """Takes in a model that has been finished."""
        if self._process and self._process.poll() is not None:
            self._take_result()
        return bool(self._process)

    def keep_up(self, collection: Collection) -> None:
        """Begins a model if half of the captions are new. Call it unless it `is_busy`."""
        chosen = _newest_captions(collection)
        learned = json.loads((self.newest.path.parent / _GIVEN).read_bytes()) if self.newest else ()
        unlearned = sum(text not in learned for _, text in chosen)
        if not self.newest:
            self._begin([(example, "") for example in collection.examples[:_UNCAPTIONED]])
        elif unlearned >= max(FEWEST_LEARNED, len(chosen) / 2):
            self._begin(chosen)

    def remark(self) -> str:
        """On what the user can expect."""
        if self._process and self._learning:
            return f"Learning your style from {len(self._learning)} captions. That takes minutes."
        if self._process:
            return (
                "Getting the model that writes captions ready. The first time, it downloads 1 GB."
            )
        if self.newest and not self.newest.training_examples:
            return f"It learns your style once {FEWEST_LEARNED} pictures have a caption."
        return ""

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _numbers(self) -> list[int]:
        return sorted(int(each.name) for each in self._run.folder.glob("*") if each.name.isdigit())

    def _newest(self) -> Run | None:
        wanted = self._run.config
        for run in (Run(self._run.folder / str(n) / "run") for n in reversed(self._numbers())):
            is_usable = (run.path.parent / _GIVEN).exists() and run.config.encoder == wanted.encoder
            if is_usable and wanted.language_model in (None, run.config.language_model):
                return run
        return None

    def _begin(self, pictures: Sequence[tuple[Example, str]]) -> None:
        self._folder: Path = self._run.folder / str(max(self._numbers(), default=0) + 1)
        (copies := self._folder / "pictures").mkdir(0o700, parents=True)
        for example, text in pictures:
            if image := preview(example, _SIDE):
                image.save(path := copies / f"{example.picture.hex()}.jpg", quality=95)
                if text:
                    path.with_suffix(".txt").write_text(text, "utf-8", "replace")
        settings = {name: getattr(self._run.config, name) for name in _HANDED_ON}
        settings |= {"data": copies, "out": self._folder / "run"}
        words = [f"{flag(name)}={value}" for name, value in settings.items() if value]
        words += ["--no-export", "--no-answers", "--any-labels"]
        with (self._folder / "log.txt").open("wb") as log:
            command = [sys.executable, "-m", "lyn_tf", "train", *words]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        self._learning = [text for _, text in pictures if text]

    def _take_result(self) -> None:
        assert self._process
        status, self._process = self._process.returncode, None
        if status:
            lines = (self._folder / "log.txt").read_text("utf-8", "replace").splitlines() or [""]
            shutil.rmtree(self._folder)
            raise LynError(f"the captioner could not be made: {lines[-1].removeprefix('error: ')}")
        shutil.rmtree(self._folder / "pictures")
        write_json(self._folder / _GIVEN, self._learning)
        for number in self._numbers()[:-2]:  # The page may still be writing with the last one.
            shutil.rmtree(self._run.folder / str(number), ignore_errors=True)
        self.newest = self._newest()


def _newest_captions(collection: Collection) -> list[tuple[Example, str]]:
    """One for each picture: first those that were accepted, and then a spread of the others."""
    decisions, examples = collection.new_decisions(), {e.picture: e for e in collection.examples}
    accepted = (e for e in reversed(decisions.in_force()) if e.kind == "answer" and e.value)
    pairs = [(entry.picture, entry.label) for entry in accepted if entry.picture in examples]
    for example in sorted(collection.dataset.examples, key=lambda e: draw("learned", e.name)):
        kept = (x for x in example.annotations if decisions.answer(example.picture, x) is not False)
        pairs += ((example.picture, text) for text in kept)
    captions: dict[bytes, str] = {}
    for picture, text in pairs:
        captions.setdefault(picture, spaced(text))
    return [(examples[picture], text) for picture, text in captions.items()][:MOST_LEARNED]
