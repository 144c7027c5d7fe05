"""Trains a decoder by likelihood, with or without borrowing, and loads a trained one."""

import pkgutil
from collections.abc import Callable
from functools import partial

import numpy as np

from lyn_tf.captions.decoder import Decoder
from lyn_tf.captions.decoding.beam import BeamSearch
from lyn_tf.captions.decoding.rules import Rules
from lyn_tf.captions.decoding.strategies import strategy_of
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.captions.tensorboard_images import TensorBoardImages
from lyn_tf.captions.text import Text
from lyn_tf.evaluation.metrics.captions import best_cider
from lyn_tf.methods.fine_tuning import Network
from lyn_tf.methods.fitting import Labels, averaged_weights, new_loop, sizes_of, transfer_learner
from lyn_tf.methods.job import Job
from lyn_tf.methods.protocol import nll
from lyn_tf.methods.training_index import untrained_projection
from lyn_tf.pretrained.encoding import compute_of
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.features import Features
from lyn_tf.runs import Run
from lyn_tf.runs.registry import DECODERS
from lyn_tf.runs.weights import arrays_of, assign, by_path, prefixed, under
from lyn_tf.transfer.loop import Loop

EPOCH_BEAMS = 2  # for the CIDEr that is logged after each epoch


def train(job: Job) -> None:
    training_loop(job).fit()


def keep_as_published(run: Run, pictures: Features, word_vectors: np.ndarray | None) -> None:
    """Saves a decoder that needs no training. `pictures` are some of the user's."""
    decoder = new_decoder(run)
    if word_vectors is not None:
        decoder.adapt_words(run.vocabulary, word_vectors, pictures.vectors([0])[:0], [])
    weights = prefixed("averaged", arrays_of(by_path(decoder)))
    run.save_best(weights | untrained_projection(pictures))


def network_to_tune(job: Job) -> Network:
    train(job)
    return Network(partial(new_decoder, job.run), averaged_weights(job), partial(labels_of, job))


def training_loop(job: Job) -> Loop:
    make, predictor, val = partial(new_decoder, job.run), epoch_predictor(job), job.val_sample()
    learner, groups = transfer_learner(job, make, labels_of(job, job.train, predictor.text))
    adapt_words(job, learner.model)
    pictures = partial(TensorBoardImages, predictor=predictor, train=job.train, val=val)
    validate = validator(predictor, val, job.config.goal)
    return new_loop(job, learner, groups, predictor.model, validate, "nll", pictures)


def load(run: Run) -> CaptionPredictor:
    weights, decoder = under("averaged", run.best()), new_decoder(run)
    assign(by_path(decoder), weights)
    if run.withholds_examples:
        decoder.withhold_examples(run)
    return CaptionPredictor(decoder, run.vocabulary, *strategy_of(run, decoder))


def new_decoder(run: Run) -> Decoder:
    config = run.config
    kind = pkgutil.resolve_name(DECODERS[config.decoder])
    options = kind.options(config, compute_of(config))
    return kind(**sizes_of(run), **options, **config.method_entry.decoder_options)


def adapt_words(job: Job, decoder: Decoder) -> None:
    """Other workers get the result from the chief, with the rest of its first state."""
    if job.word_vectors is not None:
        images = job.train.features.vectors(range(len(job.train.examples)))
        decoder.adapt_words(job.run.vocabulary, job.word_vectors, images, labels_of(job, job.train))


def labels_of(job: Job, data: Encoded, text: Text | None = None) -> Labels:
    """In the tokens of `text`, which are by default the run's words."""
    texts = [each for example in data.examples for each in example.annotations]
    labels = iter((text or Text(job.run.vocabulary)).labels(texts, job.config.max_length))
    return [[next(labels) for _ in example.annotations] for example in data.examples]


def epoch_predictor(job: Job) -> CaptionPredictor:
    """Holds the average of the weights as they are trained, and decodes quickly."""
    decoder, vocabulary = new_decoder(job.run), job.run.vocabulary
    rules = decoder.text(vocabulary).rules(Rules(job.config.max_length, job.config.min_length))
    return CaptionPredictor(decoder, vocabulary, BeamSearch(EPOCH_BEAMS, rules))


def validator(
    predictor: CaptionPredictor, val: Encoded, goal: str | None = "cider"
) -> Callable[[], dict[str, float]]:
    references = [example.annotations for example in val.examples]

    def validate() -> dict[str, float]:
        scores = {"nll": nll(predictor, val.features, references)}
        if len(references) > 1 or goal == "cider":  # the CIDEr of one picture is always 0
            written = [prediction.captions for prediction in predictor.predict(val.features)]
            scores["cider"] = best_cider(written, references)
        return scores

    return validate
