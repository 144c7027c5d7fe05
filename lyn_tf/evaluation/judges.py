"""Scores of truth and fluency, from pretrained models that had no part in writing the captions."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from lyn_tf.core.console import progress
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.runtime import choose_compute
from lyn_tf.data import Example
from lyn_tf.data.selection import draw
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics import Scores
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.language_model import load_language_model
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.text_tower import TextTower
from lyn_tf.runs.config import Config

# The second of each pair judges a run that used the first.
IMAGE_JUDGES = ("google/siglip2-base-patch16-224", "google/siglip-base-patch16-224")
LANGUAGE_JUDGES = ("HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2")
AT_ONCE, MOST_TOKENS = 16, 128


def judged(
    examples: Sequence[Example],
    lists: Mapping[str, Sequence[str]],
    metrics: Collection[str],
    config: Config,
) -> Scores:
    """Judges each image's best caption, and for comparison one of its references."""
    texts = [next(iter(lists[example.name]), "") for example in examples]
    texts += [min(e.annotations, key=lambda text: draw("judged", text)) for e in examples]
    scores = Scores({}, {example.name: {} for example in examples})
    for key in ("image_match", "fluency"):
        if {key, f"reference_{key}"}.isdisjoint(metrics):
            continue
        try:
            if key == "fluency":
                values = fluency(
                    texts, LANGUAGE_JUDGES[config.language_model == LANGUAGE_JUDGES[0]]
                )
            else:
                judge = IMAGE_JUDGES[config.encoder == IMAGE_JUDGES[0]]
                values = image_match([*examples] * 2, texts, judge, cache_folder(config.cache_dir))
        except LynError as error:
            scores.unavailable |= dict.fromkeys((key, f"reference_{key}"), str(error))
            continue
        ours, theirs = np.split(values, 2)
        scores.values |= {key: float(ours.mean()), f"reference_{key}": float(theirs.mean())}
        for example, value in zip(examples, ours.tolist(), strict=True):
            scores.per_image[example.name][key] = value
    return scores


def image_match(
    examples: Sequence[Example], texts: Sequence[str], judge: str, cache: Path
) -> np.ndarray:
    """The cosine of each image with its text."""
    if lacking := [example.name for example in examples if example.image is None]:
        raise LynError(f"image_match needs the pictures, and there is none of {lacking[0]}")
    compute = choose_compute()
    encoder = load_encoder(judge, None, compute.precision)
    source = EncoderSource(encoder.key, lambda: compute, encoder)
    encoded = source.stored(examples, cache)
    for skipped in encoded.skipped:
        raise LynError(f"{skipped.place}: {skipped.reason}; mend it or leave it out")
    images = encoded.features.vectors(range(len(examples))).astype(np.float32)
    vectors = TextTower(encoder.key, cache)([_bare_words(text) for text in texts])
    return (images * vectors).sum(1) / np.linalg.norm(images, axis=1)


def fluency(texts: Sequence[str], judge: str) -> np.ndarray:
    """The mean log-probability of a token of each text, read by itself."""
    model = load_language_model(judge)
    table = tf.constant(model.embeddings)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)])
    def means(tokens: tf.Tensor) -> tf.Tensor:
        mask = tokens[:, 1:] >= 0
        rows, _ = model(tf.gather(table, tf.maximum(tokens[:, :-1], 0)), mask)
        logits = tf.matmul(rows, table, transpose_b=True)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tokens[:, 1:][mask], logits)
        return -tf.math.segment_mean(losses, tf.where(mask)[:, 0])

    sentences = map(as_sentences, texts)
    ids = [[model.first_token, *model.tokenize(each)[:MOST_TOKENS]] for each in sentences]
    values = []
    with progress("Judging fluency", len(ids)) as advance:
        for start in range(0, len(ids), AT_ONCE):
            values.append(means(tf.ragged.constant(ids[start : start + AT_ONCE]).to_tensor(-1)))
            advance(len(values[-1]))
    return np.concatenate(values)


def as_sentences(text: str) -> str:
    """Each sentence of a caption, with only a capital at its start and a mark at its end."""
    parts = re.split(r"(?<=[a-z0-9]{2}[.!?])\s+(?=[A-Z])", text)
    return " ".join(
        _bare_words(part).capitalize() + ("?" if "?" in part else ".") for part in parts
    )


def _bare_words(text: str) -> str:
    """Without case or punctuation, in which data sets and systems differ for no good reason."""
    return " ".join(tokenize(text)).replace(" '", "'").replace(" n't", "n't")
