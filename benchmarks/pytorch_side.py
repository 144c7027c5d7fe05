"""The PyTorch side of a benchmark, run by a Python that has PyTorch.

`step|beam WORKLOAD CHECKOUT` or `adapt|generate WORKLOAD MODEL`. It finds its quickest thread
count, and its quickest precision unless given `--float32`. It prints
them, and then does the work for each line it reads.
"""

import argparse
import io
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

Work = Callable[[], object]
FUSED_GELU = "gelu_pytorch_tanh"  # the same function as GPT-2's own, in one kernel


def load(workload: str) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value) for name, value in np.load(workload).items()}


def peer(workload: str, checkout: str) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    sys.path.insert(0, checkout)
    from captioning.models.AttModel import AdaAttModel

    data = load(workload)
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


def adapted(name: str, units: int, low: bool) -> tuple[torch.nn.Module, torch.optim.Optimizer]:
    """A frozen GPT-2 with weights of that precision, and an adapter after each layer."""
    from transformers import AutoModelForCausalLM
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    dtype = torch.bfloat16 if low else torch.float32
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, activation_function=FUSED_GELU)
    model.eval().requires_grad_(False)
    # Given a slice of the prompt's outputs, PyTorch would copy the output layer for each caption.
    model.lm_head.register_forward_pre_hook(lambda _, x: x[0].flatten().clone().view(x[0].shape))
    width, weights = model.config.hidden_size, []
    for block in model.transformer.h:
        down, up = (torch.nn.Linear(*shape, False) for shape in [(width, units), (units, width)])
        torch.nn.init.zeros_(up.weight)
        block.register_forward_hook(lambda _, __, x, down=down, up=up: x + up(down(x).relu()))
        weights += [down.weight, up.weight]
    return model, torch.optim.AdamW(weights, fused=True)


def adapt(workload: str, name: str) -> Work:
    """As with us, the prompt takes no gradient, and only real tokens reach the output layer."""
    data = load(workload)
    models = {low: adapted(name, int(data["units"]), low) for low in (False, True)}

    def work() -> None:
        model, optimizer = models[torch.is_autocast_enabled("cpu")]
        for labels, mask in zip(data["labels"][:, :, 0].long(), data["mask"][:, :, 0], strict=True):
            longest = int(mask.sum(-1).max())
            labels, mask = labels[:, :longest], mask[:, :longest]
            with torch.no_grad():
                cache = model.transformer(data["prompts"].long(), use_cache=True).past_key_values
            torch.clear_autocast_cache()  # its copies of the adapters would take no gradient
            before = torch.nn.functional.pad(labels[:, :-1], (1, 0))
            rows = model.transformer(before, cache).last_hidden_state[mask]
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model.lm_head(rows), labels[mask]).backward()
            optimizer.step()
            torch.clear_autocast_cache()

    return work


def generate(workload: str, name: str) -> Work:
    data = load(workload)
    models = {low: adapted(name, int(data["units"]), low) for low in (False, True)}
    prompts, beams, samples = data["prompts"].long(), int(data["beams"]), int(data["samples"])
    ways = [
        {"num_beams": beams, "num_return_sequences": beams},
        {"do_sample": True, "temperature": 0.7, "num_return_sequences": samples},
    ]

    def work() -> None:
        model, _ = models[torch.is_autocast_enabled("cpu")]
        with torch.inference_mode():
            for way, length in zip(ways, data["lengths"].tolist(), strict=True):
                lengths = {"min_new_tokens": length, "max_new_tokens": length}
                model.generate(prompts, attention_mask=torch.ones_like(prompts), **lengths, **way)

    return work


def main(*works: Callable[..., Work]) -> None:
    answers, sys.stdout = sys.stdout, io.StringIO()  # the peer prints as it is imported
    name, *arguments = (each for each in sys.argv[1:] if each != "--float32")
    work = {each.__name__: each for each in works}[name](*arguments)

    def timed(threads: int, low: bool) -> float:
        torch.set_num_threads(threads)
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=low):
            work()
        return time.perf_counter() - started

    cores, cpuinfo = os.cpu_count() or 1, Path("/proc/cpuinfo")
    native = cpuinfo.exists() and "bf16" in cpuinfo.read_text()  # emulated, it takes minutes
    native = native and "--float32" not in sys.argv
    timed(cores, native)
    seconds = {(cores, low): timed(cores, low) for low in {False, native}}
    fewer = max(1, cores // 2), min(seconds, key=seconds.get)[1]
    seconds[fewer] = timed(*fewer)
    threads, low = min(seconds, key=seconds.get)
    print(
        json.dumps(f"{'bfloat16' if low else 'float32'}, {threads} threads"),
        file=answers,
        flush=True,
    )
    for _ in sys.stdin:
        print(timed(threads, low), file=answers, flush=True)


if __name__ == "__main__":
    main(step, beam, adapt, generate)
