"""Gives a run its own last blocks of the encoder, if it asks for them."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.data import Example
from lyn_tf.methods import method_module
from lyn_tf.methods.fine_tuning import discard_checkpoints, tuned_blocks
from lyn_tf.methods.job import Job
from lyn_tf.pretrained.quantizing import Arrays
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.store import FeatureStore
from lyn_tf.pretrained.tuned import Activations
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.registry import LINEAR

# Copies of the blocks: three checkpoints at a time with two slots and an average, and the best.
_COPIES = 3 * 4 + 1


def is_due(run: Run, cluster: Cluster) -> bool:
    """If it is not, every worker now has the blocks: the run's own, or those of --init-from."""
    if not run.config.fine_tune_blocks:
        return False

    def trained() -> Arrays:
        start = run.config.init_from
        return run.encoder_weights or (Run(start).encoder_weights if start else None) or {}

    run.encoder_weights = cluster.from_chief(trained) or None
    return run.encoder_weights is None


def check(config: Config, source: EncoderSource | None) -> None:
    """Refuses a new run whose encoder or method cannot be fine-tuned."""
    if not (blocks := config.fine_tune_blocks) or config.init_from:
        return
    if not (tower := source and source.encoder(source.key.precision).tower):
        raise LynError("--fine-tune-blocks is for SigLIP: choose that encoder, or leave it out")
    if blocks > tower.depth:
        raise LynError(f"--fine-tune-blocks must be at most {tower.depth}, the encoder's blocks")
    fits_nothing = config.tagger == LINEAR and not config.method_entry.tag_loss
    if fits_nothing or config.detections or not hasattr(method_module(config), "network_to_tune"):
        raise LynError(
            f"--method {config.method} has no network to train the encoder with: "
            "leave out --fine-tune-blocks"
        )


def store_activations(
    run: Run, source: EncoderSource, examples: Sequence[Example], cluster: Cluster
) -> None:
    """Says first how much disk fine-tuning will take, and refuses if there is not that much."""
    below, cache = (
        Activations(source, run.config.fine_tune_blocks),
        cache_folder(run.config.cache_dir),
    )
    store = FeatureStore(cache, below.key)
    images = len({e.content for e in examples if e.content and e.content not in store})
    stored = images * below.bytes_per_image()
    weights = sum(array.nbytes for array in below.tower.arrays(below.cut).values())
    say(
        f"Fine-tuning adds {_size(stored)} to {cache} for {images:,} images. {run.path} takes "
        f"up to {_size(_COPIES * weights)} more while it trains, and keeps {_size(weights)}."
    )
    needs = {cache: stored, run.path: _COPIES * weights * (run.writes and not run.exists())}
    for folder in needs:
        disk = _existing(folder)
        need = sum(n for f, n in needs.items() if _existing(f).stat().st_dev == disk.stat().st_dev)
        if need > (free := shutil.disk_usage(disk).free):
            raise LynError(
                f"{folder} has {_size(free)} free, and fine-tuning needs {_size(need)}: "
                "free some space, or give another --cache-dir or --out"
            )
    below.stored(examples, cache, cluster)


def fine_tune(job: Job, source: EncoderSource) -> None:
    """`job` has the features of the published blocks. The run keeps the new ones."""
    run = job.run
    below = Activations(source, run.config.fine_tune_blocks)
    data = below.stored(job.train.examples + job.val.examples, cache_folder(run.config.cache_dir))
    run.keep_encoder_weights(
        tuned_blocks(job, method_module(run.config).network_to_tune, below, data)
    )
    discard_checkpoints(run)


def _existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"
