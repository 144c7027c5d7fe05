"""Starts TensorFlow quietly, and chooses how to compute from the hardware found."""

import logging
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class Compute:
    """What a run computes with. `precision` is that of products; weights are always float32."""

    device: str
    on_gpu: bool
    precision: str
    onednn: bool
    xla_encoder: bool
    xla_attention: bool  # additive attention's; the rest of a step gains nothing by it
    remark: str = ""  # on a GPU that is not used, or that will be slow to start

    def __str__(self) -> str:
        compiled = ["the encoder"] * self.xla_encoder + ["additive attention"] * self.xla_attention
        xla = f"XLA for {' and '.join(compiled)}" if compiled else "no XLA"
        return f"{self.device} in {self.precision}, {'' if self.onednn else 'no '}oneDNN, {xla}"


def import_tensorflow(onednn: bool | None = None) -> ModuleType:
    """Imports TensorFlow without its start-up noise. Only the first import can choose oneDNN."""
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # so that others can use it too
        os.environ["KERAS_BACKEND"] = "tensorflow"
        if onednn is not None:
            os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(onednn))
        elif "avx2" in _processor("flags").split():
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        with quiet_stderr():
            import tensorflow as tf

            tf.config.list_physical_devices()
        for name in ("tensorflow", "absl"):
            logging.getLogger(name).setLevel(logging.ERROR)
    return sys.modules["tensorflow"]


@cache
def choose_compute(
    precision: str = "auto", onednn: bool | None = None, xla: bool | None = None
) -> Compute:
    tf = import_tensorflow(onednn)
    # Else a GPU's float32 products have 10 bits, and its features differ from a processor's.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    uses_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    gpus = [
        tf.config.experimental.get_device_details(gpu)
        for gpu in tf.config.get_visible_devices("GPU")
    ]
    if precision == "auto":
        precision = best_precision(gpus, _processor("flags").split(), uses_onednn)
    if gpus:
        device = gpus[0].get("device_name", "GPU")
    else:
        device = _processor("model name") or platform.processor() or "CPU"
    xla_attention = xla is None or xla
    # On a processor, XLA's bfloat16 products are slower than oneDNN's.
    xla_encoder = (bool(gpus) or precision == "float32") if xla is None else xla
    has_card = bool(shutil.which("nvidia-smi")) and "CUDA_VISIBLE_DEVICES" not in os.environ
    built = tf.sysconfig.get_build_info().get("cuda_compute_capabilities", [])
    remark = gpu_remark(gpus, built, has_card=has_card)
    return Compute(device, bool(gpus), precision, uses_onednn, xla_encoder, xla_attention, remark)


def gpu_remark(gpus: list[dict[str, Any]], built: list[str], *, has_card: bool) -> str:
    """Says what TensorFlow's hidden start-up output would have. `built` has names such as sm_80."""
    if has_card and not gpus:
        return (
            "This machine has an NVIDIA driver, but TensorFlow can use no GPU: install the gpu "
            "extra, or see the reason with TF_CPP_MIN_LOG_LEVEL=0."
        )
    newest = max((int(name.rpartition("_")[2].rstrip("af")) // 10 for name in built), default=99)
    if any(gpu.get("compute_capability", (0, 0))[0] > newest for gpu in gpus):
        return "The GPU is newer than this TensorFlow, so the first steps may compile for long."
    return ""


def best_precision(gpus: list[dict[str, Any]], processor_flags: list[str], onednn: bool) -> str:
    """bfloat16 only where its products are native: emulated, they are slower than float32."""
    if gpus:
        native = all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in gpus)
    else:
        native = onednn and not {"avx512_bf16", "amx_bf16"}.isdisjoint(processor_flags)
    return "bfloat16" if native else "float32"


@contextmanager
def quiet_stderr() -> Iterator[None]:
    """Drops what C++ libraries write to standard error, unless TF_CPP_MIN_LOG_LEVEL asks for it."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        yield
        return
    sys.stderr.flush()
    if sys.stderr is sys.__stderr__:  # Python gets a way out of its own, for its other threads
        sys.stderr = os.fdopen(os.dup(2), "w", 1, "utf-8", "backslashreplace")
    saved, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)


def _processor(field: str) -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    except OSError:
        return ""
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")
