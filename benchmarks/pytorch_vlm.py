"""Transformers' side of the vision-language decoder's rows: `caption|write|tune WORKLOAD MODEL`.

The model has PEFT's adapters, of our rank and on our matrices. It sees one tile a picture.
"""

import torch
from peft import LoraConfig, get_peft_model
from pytorch_side import Work, load, main
from transformers import AutoModelForImageTextToText
from transformers.utils import logging

ADAPTED = r".*text_model.*\.(q|k|v|o|down)_proj"


def adapted(name: str, rank: int) -> torch.nn.Module:
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    return get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=ADAPTED))


def generating(workload: str, name: str, ways: list[dict]) -> Work:
    """The tower runs once a picture, however many captions are asked for."""
    data = load(workload)
    model = adapted(name, int(data["rank"])).merge_and_unload().eval()
    prompt = data["prompt"].long().expand(len(data["pixels"]), -1)

    @torch.inference_mode()
    def work() -> None:
        seen = model.model.connector(model.model.vision_model(data["pixels"]).last_hidden_state)
        inputs = with_picture(model, prompt, seen)
        for way, length in zip(ways, data["lengths"].tolist(), strict=True):
            lengths = {"min_new_tokens": length, "max_new_tokens": length}
            model.generate(
                inputs_embeds=inputs, attention_mask=torch.ones_like(prompt), **lengths, **way
            )

    return work


def with_picture(model: torch.nn.Module, ids: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
    inputs = model.get_input_embeddings()(ids)
    inputs[ids == model.config.image_token_id] = seen.flatten(0, 1).to(inputs.dtype)
    return inputs


def caption(workload: str, name: str) -> Work:
    return generating(workload, name, [{}])


def write(workload: str, name: str) -> Work:
    beams, samples = (int(load(workload)[key]) for key in ("beams", "samples"))
    drawing = {"do_sample": True, "temperature": 0.7, "num_return_sequences": samples}
    return generating(
        workload, name, [{"num_beams": beams, "num_return_sequences": beams}, drawing]
    )


def tune(workload: str, name: str) -> Work:
    """As with us, the pictures' tokens are stored, and only captions reach the output layer."""
    data = load(workload)
    model = adapted(name, int(data["rank"]))
    optimizer = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], fused=True)
    network, prompt = model.get_base_model(), data["prompt"].long()

    def work() -> None:
        for seen, labels, mask in zip(data["seen"], data["labels"], data["mask"], strict=True):
            longest = int(mask.sum(-1).max())
            labels, mask = labels[:, 0, :longest].long(), mask[:, 0, :longest]
            ids = torch.cat([prompt.expand(len(labels), -1), labels[:, :-1]], 1)
            rows = network.model.text_model(inputs_embeds=with_picture(network, ids, seen))[0]
            logits = network.lm_head(rows[:, -longest:][mask])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, labels[mask]).backward()
            optimizer.step()
            torch.clear_autocast_cache()

    return work


if __name__ == "__main__":
    main(caption, write, tune)
