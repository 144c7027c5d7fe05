"""Trains and loads the captioners that learn by likelihood, with or without borrowing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lyn_tf.config.config import Config
from lyn_tf.decoding.beam import BeamSearch
from lyn_tf.decoding.rules import Rules
from lyn_tf.errors import LynError
from lyn_tf.metrics.captions import best_cider
from lyn_tf.models.captioner import Captioner
from lyn_tf.models.gru import GruCaptioner
from lyn_tf.runs import Run
from lyn_tf.runtime import Compute
from lyn_tf.systems.captioning import CaptionSystem
from lyn_tf.systems.decoders import decoder_of
from lyn_tf.systems.job import Job
from lyn_tf.systems.pictures import Pictures
from lyn_tf.systems.protocol import nll
from lyn_tf.text import END, UNKNOWN, Vocabulary
from lyn_tf.training.loop import Loop
from lyn_tf.training.state import assign, under
from lyn_tf.vision.extraction import Encoded

MOST_UNKNOWN = 0.1  # of the training tokens
EPOCH_BEAMS = 2  # for the CIDEr that is logged after each epoch
NOISE = 64  # the random numbers that cgan's generator reads


def build_vocabulary(texts: Sequence[str], min_count: int) -> Vocabulary:
    """On a small set, `min_count` is lowered until few words are unknown."""
    for count in range(min(min_count, len(texts)), 0, -1):
        vocabulary = Vocabulary.build(texts, count)
        ids = [word for text in texts for word in vocabulary.encode(text)]
        if ids and ids.count(UNKNOWN) <= MOST_UNKNOWN * len(ids):
            return vocabulary
    raise LynError("the training annotations hold no words: check them with `lyn data`")


def training_loop(job: Job) -> Loop:
    make = partial(new_captioner, job.run, job.compute)
    learner, groups = job.transfer(make, labels_of(job, job.train))
    system, val = epoch_system(job), job.val_sample()
    pictures = partial(Pictures, system=system, train=job.train, val=val)
    return job.loop(learner, groups, system.model, validator(system, val), "nll", pictures)


def load(run: Run, config: Config, compute: Compute) -> CaptionSystem:
    """The run's best epoch. `config` says how to decode."""
    weights = under("averaged", run.best())
    captioner = new_captioner(run, compute)
    assign(captioner.weights, weights)
    return CaptionSystem(captioner, run.vocabulary, *decoder_of(run, config))


def new_captioner(run: Run, compute: Compute) -> Captioner | GruCaptioner:
    config = run.description.config
    if config.method == "gru":
        return GruCaptioner(**network_settings(run))
    return Captioner(
        **network_settings(run),
        attention=config.attention,
        adaptive=config.gate == "adaptive",
        precision=compute.precision,
        xla=compute.xla_attention,
        blind=config.method == "unconditioned",
        noise=NOISE if config.method == "cgan" else 0,
    )


def network_settings(run: Run) -> dict[str, Any]:
    """What every network of images and words is made with."""
    config = run.description.config
    sizes = {"words": len(run.vocabulary), "width": run.description.width, "units": config.units}
    return sizes | {"dropout": config.dropout, "seed": config.seed}


def labels_of(job: Job, data: Encoded) -> list[list[list[int]]]:
    """A label that is cut short gets no end token, as it does not end there."""
    encode, most = job.run.vocabulary.encode, job.config.max_length + 1
    return [[[*encode(text), END][:most] for text in e.annotations] for e in data.examples]


def epoch_system(job: Job) -> CaptionSystem:
    """Holds the average of the weights as they are trained, and decodes quickly."""
    averaged = new_captioner(job.run, job.compute)
    search = BeamSearch(EPOCH_BEAMS, Rules(job.config.max_length, job.config.min_length))
    return CaptionSystem(averaged, job.run.vocabulary, search)


def validator(system: CaptionSystem, val: Encoded) -> Callable[[], dict[str, float]]:
    references = [example.annotations for example in val.examples]

    def validate() -> dict[str, float]:
        written = [prediction.captions for prediction in system.predict(val.features)]
        cider = best_cider(written, references)
        return {"nll": nll(system, val.features, references), "cider": cider}

    return validate
