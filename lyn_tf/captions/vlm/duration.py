"""Estimates how long the decoder's training takes, from its products and this machine's speed."""

import time

import tensorflow as tf

from lyn_tf.data import Dataset
from lyn_tf.pretrained.siglip import ImageTower
from lyn_tf.pretrained.smolvlm import SmolVlm
from lyn_tf.runs.config import Config
from lyn_tf.runs.inputs import validating

PROMPT_TOKENS, TOKENS_A_WORD = 20, 1.3  # the first is besides the picture's
ROWS_A_WORD = 16  # that a list of captions takes
GRAPH_MINUTES = 0.7  # to build the graphs of one training, or of an export
EFFICIENCY = 0.65  # the share of a large product's speed that all the work reaches


def minutes(plan: Config, dataset: Dataset) -> tuple[float, float]:
    """For looking at the pictures, and for the rest."""
    model, train = SmolVlm.of(plan), dataset.split("train")
    val = validating(dataset.split("val"), plan)
    vision, text = ImageTower.settings(model.config), model.config["text_config"]
    patches, wide = (vision["image_size"] // vision["patch_size"]) ** 2, vision["hidden_size"]
    seeing = 2 * patches * vision["num_hidden_layers"] * wide * (12 * wide + 2 * patches)
    layer = 3 * (text["hidden_size"] + text["intermediate_size"])
    token = 2 * text["hidden_size"] * (text["num_hidden_layers"] * layer + text["vocab_size"])

    used = [*train, *dataset.examples] if plan.final_fit else train
    words = [len(each.split()) + 1 for example in used for each in example.annotations]
    prompt, lent = (
        model.tokens_shape[0] + PROMPT_TOKENS,
        plan.neighbors * bool(plan.transfer_weight),
    )
    learning = prompt * len(used) + 2 * TOKENS_A_WORD * sum(words) * (1 + lent)
    writing = len(val) * (2 * prompt + ROWS_A_WORD * sum(words) / max(len(words), 1))
    pictures = len(dataset.examples) if plan.final_fit else len(train) + len(val)
    a_minute = 60 * EFFICIENCY * _operations_a_second()
    rest = token * (plan.epochs * learning + writing) / a_minute
    return pictures * seeing / a_minute, rest + GRAPH_MINUTES * (
        1 + bool(plan.final_fit) + plan.export
    )


def _operations_a_second(side: int = 1536) -> float:
    matrix, times = tf.ones([side, side]), []
    for _ in range(3):
        started = time.perf_counter()
        tf.matmul(matrix, matrix)[0, 0].numpy()
        times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times)
