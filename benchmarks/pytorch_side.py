"""The PyTorch side of a benchmark, run by a Python that has PyTorch.

`step WORKLOAD CHECKOUT`, `beam WORKLOAD CHECKOUT` or `encode ENCODER SIZE IMAGE...`. It finds its
quickest precision and thread count, prints them, and then does the work for each line it reads.
"""

import argparse
import io
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

Work = Callable[[], object]


def peer(workload: str, checkout: str) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    sys.path.insert(0, checkout)
    from captioning.models.AttModel import AdaAttModel

    data = {name: torch.from_numpy(value) for name, value in np.load(workload).items()}
    units, words, width = int(data["units"]), int(data["words"]), data["regions"].shape[-1]
    options = argparse.Namespace(
        vocab_size=words - 1,
        vocab={str(word): f"w{word}" for word in range(1, words)},
        input_encoding_size=units,
        rnn_size=units,
        att_hid_size=units,
        num_layers=1,
        drop_prob_lm=0.0,
        max_length=int(data["steps"]),
        fc_feat_size=width,
        att_feat_size=width,
    )
    return AdaAttModel(options), data


def step(workload: str, checkout: str) -> Work:
    model, data = peer(workload, checkout)
    from captioning.modules.losses import LanguageModelCriterion

    criterion, optimizer = (
        LanguageModelCriterion(),
        torch.optim.AdamW(model.parameters(), fused=True),
    )
    regions, vectors = data["regions"], data["regions"].mean(1)

    def work() -> None:
        for labels, mask in zip(data["labels"].long(), data["mask"], strict=True):
            longest = int(mask.sum(-1).max())
            labels, mask = labels[..., :longest], mask[..., :longest].float()
            before = torch.nn.functional.pad(labels[..., :-1], (1, 0))
            optimizer.zero_grad()
            criterion(model(vectors, regions, before, None), labels, mask).backward()
            optimizer.step()
            torch.clear_autocast_cache()  # its copies of the weights are now stale

    return work


def beam(workload: str, checkout: str) -> Work:
    model, data = peer(workload, checkout)
    model.eval()
    regions, vectors = data["regions"], data["regions"].mean(1)
    options = {"beam_size": int(data["beams"]), "sample_n": int(data["beams"])}
    return torch.inference_mode()(lambda: model(vectors, regions, None, opt=options, mode="sample"))


def encode(name: str, size: str, *files: str) -> Work:
    from PIL import Image
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(name).eval()
    model = getattr(model, "vision_model", model)
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def pixels(file: str) -> np.ndarray:
        image = Image.open(file).convert("RGB")
        return np.asarray(image.resize((int(size), int(size)), Image.Resampling.BICUBIC))

    @torch.inference_mode()
    def work() -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            images = torch.from_numpy(np.stack(list(pool.map(pixels, files))))
        for batch in images.split(8):
            tokens = model(((batch / 255 - mean) / deviation).permute(0, 3, 1, 2)).last_hidden_state
            tokens[:, -196:].reshape(len(batch), 7, 2, 7, 2, -1).mean((2, 4)).half()

    return work


def main() -> None:
    answers, sys.stdout = sys.stdout, io.StringIO()  # the peer prints as it is imported
    work = {"step": step, "beam": beam, "encode": encode}[sys.argv[1]](*sys.argv[2:])

    def timed(threads: int, low: bool) -> float:
        torch.set_num_threads(threads)
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=low):
            work()
        return time.perf_counter() - started

    cores, cpuinfo = os.cpu_count() or 1, Path("/proc/cpuinfo")
    native = cpuinfo.exists() and "bf16" in cpuinfo.read_text()  # emulated, it takes minutes
    choices = [(n, low) for n in {cores, max(1, cores // 2)} for low in {False, native}]
    timed(cores, native)
    threads, low = min(choices, key=lambda choice: timed(*choice))
    print(
        json.dumps(f"{'bfloat16' if low else 'float32'}, {threads} threads"),
        file=answers,
        flush=True,
    )
    for _ in sys.stdin:
        print(timed(threads, low), file=answers, flush=True)


if __name__ == "__main__":
    main()
