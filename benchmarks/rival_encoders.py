"""SigLIP as published, in the quickest of PyTorch, ONNX Runtime and OpenVINO.

`ENCODER SCRATCH IMAGE...`, run by a Python that has those three, Transformers and `onnx`. It prints
each one's time, and then encodes the images with the quickest for each line that it reads.
"""

import io
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import torch
from PIL import Image
from transformers import SiglipVisionModel

Run = Callable[[np.ndarray], object]
BATCH, SIZE = 8, 224


class Rows(torch.nn.Module):
    """The pooled embedding and 7 × 7 regions, as our encoder gives them."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tower = SiglipVisionModel.from_pretrained(name)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        found = self.tower((pixels / 127.5 - 1).permute(0, 3, 1, 2))
        regions = found.last_hidden_state.reshape(BATCH, 7, 2, 7, 2, -1).mean((2, 4))
        return torch.cat([found.pooler_output[:, None], regions.flatten(1, 2)], 1)


def rivals(name: str, scratch: Path) -> dict[str, Run]:
    """Each at the precision that its makers choose or advise for this processor."""
    model, file, core = Rows(name).eval(), scratch / "encoder.onnx", openvino.Core()
    blank = torch.zeros(BATCH, SIZE, SIZE, 3)
    torch.onnx.export(model, (blank,), file, input_names=["x"], opset_version=20, dynamo=False)
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        model = model.bfloat16()
    dtype, session = next(model.parameters()).dtype, onnxruntime.InferenceSession(file)
    compiled = core.compile_model(file, "CPU")
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").to_string()
    return {
        f"PyTorch in {str(dtype).removeprefix('torch.')}": torch.inference_mode()(
            lambda pixels: model(torch.from_numpy(pixels).to(dtype))
        ),
        "ONNX Runtime in float32": lambda pixels: session.run(None, {"x": pixels}),
        f"OpenVINO in {precision.replace('f', 'float')}": compiled,
    }


def pixels_of(file: str) -> np.ndarray:
    return np.asarray(Image.open(file).convert("RGB").resize((SIZE, SIZE), Image.BICUBIC), "f")


def timed(run: Run, files: list[str]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        images = np.stack(list(pool.map(pixels_of, files)))
    for batch in np.split(images, len(images) // BATCH):
        run(batch)
    return (time.perf_counter() - started) / len(files)


def main() -> None:
    answer, sys.stdout = partial(print, file=sys.stdout, flush=True), io.StringIO()
    name, scratch, *files = sys.argv[1:]
    runs = rivals(name, Path(scratch))
    times = {key: min(timed(run, files[:BATCH]) for _ in range(4)) for key, run in runs.items()}
    best, *others = sorted(times, key=times.__getitem__)
    answer(json.dumps([best, {key: round(1000 * times[key]) for key in others}]))
    for _ in sys.stdin:
        answer(timed(runs[best], files))


if __name__ == "__main__":
    main()
