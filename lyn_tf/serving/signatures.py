"""The signatures of an export. Every input and output has the batch as its first axis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from lyn_tf.captions.decoding.rules import IMPOSSIBLE
from lyn_tf.data.tasks import TAGS
from lyn_tf.methods.protocol import Exportable, ScoresInGraph
from lyn_tf.pretrained.encoders import Encoder
from lyn_tf.pretrained.image_encoder import stored_form
from lyn_tf.pretrained.pixels import decode_each
from lyn_tf.pretrained.regions import with_regions
from lyn_tf.transfer.projection import Projection

Outputs = dict[str, tf.Tensor]

PROBLEM = "problem"
NO_FEATURES = "the features hold NaN or infinity, or are those of a refused file"
_TRACE = 1e-30  # tells a picture whose features are all zero from a refused file


class ServedImages(NamedTuple):
    images: tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # vector, regions, region_mask
    problem: tf.Tensor  # [B], why the input is no use, or ""

    @property
    def usable(self) -> tf.Tensor:
        return self.problem == ""


def signatures(
    predictor: Exportable, projection: Projection, encoder: Encoder | None, width: int
) -> dict[str, Any]:
    """Without an encoder, they all take features. An input that is no use gets an empty result.

    A signature with one output gives no `problem`: a second would change the form of its JSON.
    """
    tags = predictor.kind == TAGS.kind
    nothing = 0.0 if tags else IMPOSSIBLE
    features = tf.TensorSpec([None, None, width], name="features")
    picture = tf.TensorSpec([None], tf.string, name="image") if encoder else features
    text = tf.TensorSpec([None], tf.string, name=predictor.kind[:-1])
    encode = encoding(encoder) if encoder else None
    serve = tf.function(predictor.serve, autograph=False)  # so that the export holds it once

    def from_features(rows: tf.Tensor) -> ServedImages:
        return _seen(rows, has_whole=encoder is not None)

    def see(given: tf.Tensor) -> ServedImages:
        if not encode:
            return from_features(given)
        rows, problem = encode(given)
        seen = from_features(rows)
        return seen._replace(problem=tf.where(problem == "", seen.problem, problem))

    def predict(seen: ServedImages) -> Outputs:
        outputs = {}
        for name, values in serve(*seen.images).items():
            usable = tf.reshape(seen.usable, [-1] + [1] * (values.shape.rank - 1))
            blank = {predictor.kind: "", "confidences": 0.0}.get(name, nothing)
            outputs[name] = tf.where(usable, values, blank)
        return outputs | {PROBLEM: seen.problem}

    def score(given: tf.Tensor, label: tf.Tensor) -> Outputs:
        assert isinstance(predictor, ScoresInGraph)
        seen = see(given)
        return {"score": tf.where(seen.usable, predictor.score(*seen.images, label), nothing)}

    def embed(given: tf.Tensor) -> Outputs:
        seen = see(given)
        return {"embedding": tf.where(seen.usable[:, None], projection(seen.images[0]), 0.0)}

    table: dict[str, tuple[Callable[..., Outputs], list[Any]]] = {
        "serving_default": (lambda given: predict(see(given)), [picture]),
        "from_features": (lambda rows: predict(from_features(rows)), [features]),
        "embed": (embed, [picture]),
    }
    if encode:
        table["encode"] = (lambda given: {"features": encode(given)[0]}, [picture])
    if isinstance(predictor, ScoresInGraph):
        table["score"] = (score, [picture, text])
    return {
        name: tf.function(_even_if_empty(function), autograph=False).get_concrete_function(*inputs)
        for name, (function, inputs) in table.items()
    }


def _even_if_empty(function: Callable[..., Outputs]) -> Callable[..., Outputs]:
    """Many ops refuse an empty batch, so it gets a blank row, whose results are dropped."""

    def call(*inputs: tf.Tensor) -> Outputs:
        outputs = function(*(_at_least(1, each, axis=0) for each in inputs))
        return {name: values[: tf.shape(inputs[0])[0]] for name, values in outputs.items()}

    return call


def _at_least(count: int, values: tf.Tensor, axis: int) -> tf.Tensor:
    paddings: list[Any] = [[0, 0]] * values.shape.rank
    paddings[axis] = [0, tf.maximum(count - tf.shape(values)[axis], 0)]
    padded = tf.pad(values, paddings, constant_values=tf.zeros([], values.dtype))
    return tf.ensure_shape(padded, values.shape)


def encoding(encoder: Encoder) -> Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]:
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def encode(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Gives [B, 1 + regions, width], all zeros for a refused file, and why each was refused."""
        distinct, places = tf.unique(image)  # to score several labels, a client repeats an image
        rows, problems = _rows(encoder, distinct)
        if encoder.regions_from:
            rows = with_regions(rows, _rows(encoder.regions_from, distinct)[0])
        rows = tf.where(tf.reduce_any(rows != 0, [1, 2], keepdims=True), rows, _TRACE)
        rows = tf.where((problems == "")[:, None, None], rows, 0.0)
        return tf.gather(rows, places), tf.gather(problems, places)

    return encode


def _rows(encoder: Encoder, files: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    key = encoder.key
    pixels, problems = decode_each(files, key.size, key.resizing, key.fast)
    return tf.cast(stored_form(encoder.encode(pixels)), tf.float32), problems


def _seen(rows: tf.Tensor, *, has_whole: bool) -> ServedImages:
    """An encoder's row 0 is the whole image. A user's features are regions, padded with zeros."""
    rows = _at_least(1 + has_whole, rows, axis=1)
    finite = tf.reduce_all(tf.math.is_finite(rows), [1, 2])
    rows = tf.where(finite[:, None, None], rows, 0.0)
    if has_whole:
        regions, problem = rows[:, 1:], tf.where(tf.reduce_any(rows != 0, [1, 2]), "", NO_FEATURES)
        return ServedImages((rows[:, 0], regions, tf.ones_like(regions[..., 0], tf.bool)), problem)
    filled = tf.cast(tf.reduce_any(rows != 0, -1), tf.int32)
    mask = (tf.cumsum(filled, 1, reverse=True) > 0) | (tf.range(tf.shape(rows)[1]) == 0)
    counts = tf.reduce_sum(tf.cast(mask, tf.float32), 1, keepdims=True)
    return ServedImages(
        (tf.reduce_sum(rows, 1) / counts, rows, mask), tf.where(finite, "", NO_FEATURES)
    )
