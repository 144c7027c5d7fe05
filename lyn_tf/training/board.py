"""Writes a run's TensorBoard events."""

import html
import io
import re
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from lyn_tf.config.config import Config
from lyn_tf.files import atomic, cannot_write, write_text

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
        self._writer: RecordWriter | None = None

    def on_train_begin(self, logs: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"events.out.tfevents.{time.time_ns()}"
        self._writer = RecordWriter(path.open("wb", buffering=0))
        self._write(Event(file_version="brain.Event:2"))
        # This makes TensorBoard drop what a crashed run logged after its last checkpoint.
        self._write(
            Event(step=int(logs["step"]) + 1, session_log=SessionLog(status=SessionLog.START))
        )
        settings = {name: v for name, v in self.config.identity().items() if v is not None}
        self._summary(hparams_pb(settings), int(logs["step"]) + 1)

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        for name, value in logs.items():
            if name != "step":
                tag = TAGS.get(name) or name.replace("val_", "validation/")
                self._summary(scalar_pb(tag, value), int(logs["step"]))

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        self.on_train_batch_end(0, logs)

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        if self._writer is not None:
            self._writer.close()

    def picture(self, tag: str, picture: Image.Image, step: int) -> None:
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=88, subsampling=0)
        image = Summary.Image(
            width=picture.width, height=picture.height, encoded_image_string=encoded.getvalue()
        )
        self._summary(Summary(value=[Summary.Value(tag=tag, image=image)]), step)

    def table(self, tag: str, rows: list[list[str]], step: int) -> None:
        """TensorBoard reads cells as Markdown, so they are escaped."""
        cells = [
            [re.sub(r"[\\`*_\[\]#|]", r"\\\g<0>", html.escape(cell, quote=False)) for cell in row]
            for row in rows
        ]
        self._summary(text_pb(tag, np.char.encode(cells, "utf-8", "replace")), step)

    def projector(self, vectors: np.ndarray, labels: list[str], sprite: Image.Image | None) -> None:
        """`sprite` is a square sheet of square thumbnails, one for each vector."""
        with atomic(self.folder / "projector" / "vectors.tsv") as draft:
            np.savetxt(draft, vectors, fmt="%.4f", delimiter="\t")
        lines = "".join((" ".join(label.split()) or "-") + "\n" for label in labels)
        write_text(self.folder / "projector" / "labels.tsv", lines)
        fields = 'tensor_name: "r" tensor_path: "projector/vectors.tsv" '
        fields += 'metadata_path: "projector/labels.tsv"'
        if sprite is not None:
            with atomic(self.folder / "projector" / "sprite.jpg") as draft:
                sprite.save(draft, "JPEG")
            side = sprite.width // int(np.ceil(np.sqrt(len(vectors))))
            fields += ' sprite { image_path: "projector/sprite.jpg" '
            fields += f"single_image_dim: [{side}, {side}] }}"
        write_text(self.folder / "projector_config.pbtxt", f"embeddings {{ {fields} }}\n")

    def _summary(self, summary: Any, step: int) -> None:
        # Some of TensorBoard's helpers give TensorFlow's message class, so go through bytes.
        self._write(Event(step=step, summary=Summary.FromString(summary.SerializeToString())))

    def _write(self, event: Event) -> None:
        assert self._writer is not None, "training has not begun"
        event.wall_time = time.time()
        try:
            self._writer.write(event.SerializeToString())
        except OSError as error:
            raise cannot_write(self.folder, error.strerror or error) from error
