"""Writes a run's TensorBoard events."""

import html
import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from tensorboard.plugins import projector
from tensorboard.plugins.hparams.summary_v2 import hparams
from tensorboard.plugins.image.metadata import create_summary_metadata
from tensorflow.python.ops.summary_ops_v2 import import_event

from lyn_tf.core.files import atomic, cannot_write, write_text
from lyn_tf.runs.config import Config

TAGS = {
    "loss": "loss/total",
    "own": "loss/own",
    "transfer": "loss/transfer",
    "penalty": "loss/penalty",
    "evaluator_loss": "loss/evaluator",
    "reward": "reward/drawn",
    "greedy_reward": "reward/greedy",
    "decoder_rate": "learning_rate/decoder",
    "projection_rate": "learning_rate/projection",
    "alpha": "neighbors/mean_alpha",
    "k": "neighbors/mean_k",
    "initial_k": "neighbors/mean_initial_k",
    "replaced": "neighbors/replaced_by_rebuild",
    "replaced_since_start": "neighbors/replaced_since_start",
    "images_per_second": "speed/images_per_second",
    "waiting_share": "speed/waiting_share",
    "seconds": "speed/epoch_seconds",
}


class Board(keras.callbacks.Callback):
    """Logs the loop's scalars by step, and lends its writer to whoever draws pictures."""

    def __init__(self, folder: Path, config: Config) -> None:
        super().__init__()
        self.folder, self.config = folder, config

    def on_train_begin(self, logs: dict[str, Any]) -> None:
        self._logdir = str(self.folder)
        if self._logdir.encode(errors="replace") != os.fsencode(self._logdir):
            # TensorFlow turns a path into bytes as UTF-8, so any other is reached through a link.
            self.folder.mkdir(parents=True, exist_ok=True)
            self._links = tempfile.TemporaryDirectory()
            self._logdir = f"{self._links.name}/tensorboard"
            Path(self._logdir).symlink_to(self.folder.absolute())
        with self._checked():
            self._writer = tf.summary.create_file_writer(self._logdir, max_queue=0)
        # This event makes TensorBoard drop what a crashed run logged after its last checkpoint.
        start = tf.compat.v1.Event(step=int(logs["step"]) + 1, session_log={"status": "START"})
        settings = {name: v for name, v in self.config.identity().items() if v is not None}
        with self._checked(), self._writer.as_default():
            import_event(start.SerializeToString())
            hparams(settings, trial_id=os.fsencode(self.folder).decode(errors="backslashreplace"))

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        with self._checked(), self._writer.as_default(int(logs["step"])):
            for name, value in logs.items():
                if name != "step":
                    tf.summary.scalar(TAGS.get(name) or name.replace("val_", "validation/"), value)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        self.on_train_batch_end(0, logs)

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        with self._checked():
            self._writer.close()

    def picture(self, tag: str, picture: Image.Image, step: int) -> None:
        """Logs a JPEG, because the PNG of `tf.summary.image` is several times as large."""
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=88, subsampling=0)
        image = [str(picture.width), str(picture.height), encoded.getvalue()]
        with self._checked(), self._writer.as_default(step):
            tf.summary.write(tag, image, metadata=create_summary_metadata(tag, ""))

    def table(self, tag: str, rows: list[list[str]], step: int) -> None:
        """TensorBoard reads cells as Markdown, so they are escaped."""
        cells = [
            [re.sub(r"[\\`*_\[\]#|]", r"\\\g<0>", html.escape(cell, quote=False)) for cell in row]
            for row in rows
        ]
        with self._checked(), self._writer.as_default(step):
            tf.summary.text(tag, np.char.encode(cells, "utf-8", "replace"))

    def projector(self, vectors: np.ndarray, labels: list[str], sprite: Image.Image | None) -> None:
        """`sprite` is a square sheet of square thumbnails, one for each vector."""
        with atomic(self.folder / "projector" / "vectors.tsv") as draft:
            np.savetxt(draft, vectors, fmt="%.4f", delimiter="\t")
        lines = "".join((" ".join(label.split()) or "-") + "\n" for label in labels)
        write_text(self.folder / "projector" / "labels.tsv", lines)
        config = projector.ProjectorConfig()
        shown = config.embeddings.add(
            tensor_name="r",
            tensor_path="projector/vectors.tsv",
            metadata_path="projector/labels.tsv",
        )
        if sprite is not None:
            with atomic(self.folder / "projector" / "sprite.jpg") as draft:
                sprite.save(draft, "JPEG")
            side = sprite.width // int(np.ceil(np.sqrt(len(vectors))))
            shown.sprite.image_path = "projector/sprite.jpg"
            shown.sprite.single_image_dim.extend([side, side])
        with self._checked():
            projector.visualize_embeddings(self._logdir, config)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        """Turns TensorFlow's failure to write, as on a full disk, into a one-line error."""
        try:
            yield
        except tf.errors.OpError as error:
            cause = re.search(r"; ([\w ]*\w)", error.message)  # the system's words follow the path
            raise cannot_write(self.folder, cause[1] if cause else error.message) from error
