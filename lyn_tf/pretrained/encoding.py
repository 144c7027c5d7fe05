"""Gives a run's examples their features."""

import copy
from collections.abc import Sequence
from functools import partial

from lyn_tf.collection.fingerprints import recalled
from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.runtime import Compute, choose_compute
from lyn_tf.data import Dataset, Example
from lyn_tf.pretrained.extraction import Encoded, own_features
from lyn_tf.pretrained.keys import stored_key
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.holding_out import identified
from lyn_tf.runs.registry import AUTO

MOST_UNREADABLE = 0.5  # of the images


def source_of(run: Run) -> EncoderSource | None:
    """The run's encoder, or None for a run on the user's own features."""
    config, compute = run.config, partial(compute_of, run.config)
    if key := run.description.encoder if run.exists() else run.remembered_encoder():
        return EncoderSource(stored_key(key), compute)
    if run.exists() or config.encoder is None:
        return None
    theirs = Run(config.init_from).description.encoder if config.init_from else None
    like, precision = stored_key(theirs) if theirs else None, compute().precision
    from lyn_tf.pretrained.encoders import load_encoder

    if (fast := config.fast_encoder) is None:
        fast = config.preset == "default" and config.precision == "auto" and not compute().on_gpu
    encoder = load_encoder(config.encoder, config.image_size, precision, like, fast=fast)
    run.remember_encoder((source := EncoderSource(encoder.key, compute, encoder)).to_json())
    return source


def encode(
    run: Run,
    source: EncoderSource | None,
    examples: Sequence[Example],
    cluster: Cluster | None = None,
    *,
    to_compare: bool = False,
) -> Encoded:
    """Pictures that are only `to_compare` are not given to a vision-language model's tower."""
    config = run.config
    if source is None:
        return own_features(examples, run.description.width if run.exists() else None)
    source = compared_by(run, source) if to_compare else as_trained(run, source)
    encoded = source.stored(examples, cache_folder(config.cache_dir), cluster)
    if encoded.skipped:
        first, count = encoded.skipped[0], len(encoded.skipped)
        if config.strict:
            raise LynError(f"{first.place}: {first.reason}; mend it, or leave out --strict")
        if count > MOST_UNREADABLE * len(examples) and not config.allow_missing:
            raise LynError(
                f"{count:,} of {len(examples):,} images are unreadable, such as {first.place} "
                f"({first.reason}): mend them, or go on with --allow-missing"
            )
        say(f"Unreadable images skipped: {count:,}, such as {first.place} ({first.reason}).")
    return encoded


def encode_readable(run: Run, source: EncoderSource | None, examples: Sequence[Example]) -> Encoded:
    """As `encode` does `to_compare`, but no number of unreadable images is an error."""
    lenient = copy.copy(run)
    lenient.config = run.config.with_derived(strict=False, allow_missing=True)
    return encode(lenient, source, examples, to_compare=True)


def encode_collection(run: Run, source: EncoderSource | None, dataset: Dataset) -> Encoded:
    """Every readable picture of `dataset`, labelled or not."""
    usable = [e for e in (*dataset.examples, *dataset.unlabelled) if e.image or e.features]
    return encode_readable(run, source, identified(usable, run))


def encoded_before(
    run: Run, source: EncoderSource | None, examples: Sequence[Example]
) -> list[Example]:
    """Those of the examples for which `encode_readable` would open no picture, `identified`."""
    if source is None:
        return identified(examples, run)
    cache = cache_folder(run.config.cache_dir)
    store, known = compared_by(run, source).store(cache), recalled(examples, cache)
    store.recognize(example.content for example in known)
    return [example for example in known if example.content in store]


def compute_of(config: Config) -> Compute:
    xla = False if config.xla is None and config.reads_tokens else config.xla  # as in its export
    return choose_compute(config.products, config.onednn, xla)


def as_planned(config: Config, source: EncoderSource) -> EncoderSource:
    """A vision-language model takes the export's products, unless quicker ones were asked for.

    Its captions are drawn from a close race, so any other rounding would change some of them.
    Regions are stored only for a model that sees them.
    """
    is_quick = config.fast_encoder and "fast_encoder" in config.given
    is_exact = config.reads_tokens and config.precision == AUTO and not is_quick
    source = source.in_float32 if is_exact else source
    return source if config.sees_regions else source.without_regions


def as_trained(run: Run, source: EncoderSource) -> EncoderSource:
    """What gives the run's model its features."""
    if run.config.reads_tokens:
        source.compute()
        from lyn_tf.pretrained.smolvlm import SmolVlm
        from lyn_tf.pretrained.with_tokens import WithTokens

        return WithTokens(as_planned(run.config, source), SmolVlm.of(run.config))
    return compared_by(run, source)


def compared_by(run: Run, source: EncoderSource) -> EncoderSource:
    """The encoder with the run's own blocks, or with the published ones until those are trained."""
    source = as_planned(run.config, source)
    if not (blocks := run.config.fine_tune_blocks):
        return source
    source.compute()
    from lyn_tf.pretrained.tuned import TunedSource

    return TunedSource(source, blocks, run.encoder_weights or {})
