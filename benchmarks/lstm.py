"""The rows of the attention LSTM: training and decoding."""

import statistics
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks.inputs import flickr8k, given_run, precisions, stacked_labels
from benchmarks.timing import Row, Skip, compared, in_pytorch, interleaved, spread
from lyn_tf import Config, NeighborGroups, NeighborTransfer
from lyn_tf.captions import captioner
from lyn_tf.captions.adaptive.decoder import AdaptiveDecoder
from lyn_tf.captions.decoding.beam import BeamSearch
from lyn_tf.captions.decoding.rules import Rules
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.data.text import END, UNKNOWN, Vocabulary
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.features import Features
from lyn_tf.transfer.optimizers import optimizers

UNITS, REGIONS, WIDTH, WORDS, IMAGES, BEAMS, STEPS, BATCHES = 512, 49, 2048, 2500, 32, 20, 16, 2


def step(options: Namespace, scratch: Path) -> list[Row]:
    return [_step(options, scratch, *each) for each in precisions(options).items()]


def beam(options: Namespace, scratch: Path) -> list[Row]:
    return [_beam(options, scratch, *each) for each in precisions(options).items()]


def _step(options: Namespace, scratch: Path, precision: str, flags: list[str]) -> Row:
    examples = flickr8k(options, "train")
    vocabulary = Vocabulary.build([text for e in examples for text in e.annotations], 1)
    labels = [
        [[w if w < WORDS else UNKNOWN for w in vocabulary.encode(t)] + [END] for t in e.annotations]
        for e in examples[:: len(examples) // (IMAGES * BATCHES)][: IMAGES * BATCHES]
    ]
    regions = _regions()
    groups = NeighborGroups(np.tile(regions, (BATCHES, 1, 1)), labels, neighbors=0)
    batches = [groups.batch(number) for number in range(BATCHES)]
    model = NeighborTransfer(_captioner(options, precision), groups)
    model.compile(*optimizers(Config(), BATCHES))
    train = tf.function(model.train_step, [groups.signature()])
    tensors = tf.nest.map_structure(tf.constant, batches)

    def ours() -> None:
        for batch in tensors:
            float(train(batch)["loss"])

    square = tf.cast(tf.random.normal([2048, 2048]), precision)

    def products() -> None:
        for _ in range(4):
            (square @ square)[0, 0].numpy()

    workload = _workload(options, scratch, regions, **stacked_labels(batches))
    with in_pytorch(options.torch_python, "step", workload, options.peer, *flags) as (
        theirs,
        settings,
    ):
        ours(), products()
        quick, slow, peak = interleaved([ours, theirs, products], options.repeats)
    done, capable = sum(map(_operations, batches)), 4 * 2 * 2048**3
    share = statistics.median(done / q / (capable / p) for q, p in zip(quick, peak, strict=True))
    note = (
        f"{share:.0%} of the product peak, {spread([capable / p / 1e9 for p in peak], ' GFLOP/s')}"
    )
    cells = compared(quick, slow, " s", (1 / BATCHES, 1 / BATCHES))
    return [f"A training step, in {precision}", f"the peer ({settings})", *cells, note]


def _beam(options: Namespace, scratch: Path, precision: str, flags: list[str]) -> Row:
    regions = _regions()[:16]
    vocabulary = Vocabulary.build([f"w{word}" for word in range(WORDS - 4)], 1)
    search = BeamSearch(BEAMS, Rules(max_length=STEPS - 1, min_length=STEPS - 1))
    system = CaptionPredictor(_captioner(options, precision), vocabulary, search)
    features = Features.from_array(regions)
    workload = _workload(options, scratch, regions)
    with in_pytorch(options.torch_python, "beam", workload, options.peer, *flags) as (
        theirs,
        settings,
    ):
        system.predict(features)
        times = interleaved([lambda: system.predict(features), theirs], options.repeats)
    cells = compared(*times, " ms", (1000 / len(regions),) * 2)
    work = f"Beam search for an image, in {precision}"
    return [work, f"the peer ({settings})", *cells, f"{BEAMS} beams, {STEPS} steps"]


def mbr(options: Namespace, scratch: Path) -> list[Row]:
    run, examples = given_run(options), flickr8k(options, "val")[:80]
    predictors = [captioner.load(run.with_settings(decoding=how)) for how in ("mbr", "beam")]
    features = encoding.encode(run, encoding.source_of(run), examples).features
    sides = [partial(each.predict, features) for each in predictors]
    for side in sides:
        side()
    cells = compared(*interleaved(sides, options.repeats), " ms", (1000 / len(examples),) * 2)
    return [["MBR decoding, an image", "our beam search alone", *cells, "the default model"]]


def _operations(batch: dict[str, np.ndarray]) -> float:
    """What the products of a step need, forward and back, with no padding and no repeats."""
    mask = batch["label_mask"]
    tokens, captions = int(mask.sum()), int(mask[..., 0].sum())
    gates, distinct = 5 * UNITS**2, len(np.unique(batch["labels"][mask]))
    each_token = 2 * UNITS**2 + 2 * REGIONS * UNITS + UNITS * WORDS
    both_ways = tokens * each_token + (tokens - captions + distinct + IMAGES) * gates
    both_ways += IMAGES * REGIONS * UNITS**2
    return 6.0 * both_ways + 4.0 * IMAGES * (REGIONS + 1) * WIDTH * UNITS


def _captioner(options: Namespace, precision: str) -> AdaptiveDecoder:
    return AdaptiveDecoder(
        words=WORDS,
        width=WIDTH,
        units=UNITS,
        attention="additive",
        precision=precision,
        xla=options.compute.xla_attention,
    )


def _regions() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((IMAGES, REGIONS, WIDTH), np.float32)


def _workload(options: Namespace, scratch: Path, regions: np.ndarray, **more: np.ndarray) -> Path:
    if options.peer is None:
        raise Skip("give --peer")
    path = scratch / "workload.npz"
    np.savez(path, regions=regions, units=UNITS, words=WORDS, beams=BEAMS, steps=STEPS, **more)
    return path


ROWS = (
    step,
    beam,
    mbr,
)
