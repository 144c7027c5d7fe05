"""Decides the settings that depend on the data, and gathers what the word prior needs."""

import pkgutil
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lyn_tf.config.config import AUTO, OF_THE_LINEAR_TAGGER, Config
from lyn_tf.config.fields import flag
from lyn_tf.config.stored import filled, given_names
from lyn_tf.errors import LynError
from lyn_tf.files import cache_folder
from lyn_tf.models.decoder import Decoder
from lyn_tf.models.word_prior import PROMPT
from lyn_tf.registry import (
    DECODERS,
    DEFAULT_DECODER,
    DEFAULT_METHOD,
    LINEAR,
    METHODS,
    MLP,
    SMALL_SET_DECODER,
)
from lyn_tf.tasks import TASKS
from lyn_tf.text import Tags, Vocabulary, tokenize
from lyn_tf.text.english import is_english
from lyn_tf.text.novelty import novelty
from lyn_tf.vision.encoders import EncoderKey
from lyn_tf.vision.text_tower import TextTower, has_text_tower

# Up to so many images, a validation split is too small to choose the epoch. Up to so many captions,
# the pretrained decoder trains in minutes.
SMALL_SET = 2000
NOVEL = 0.75  # where captions repeat their phrases more, the LSTM learns the language well enough
MOST_PAIRS = 50_000_000  # of images and tags; the linear tagger holds them all in memory


def decided(
    config: Config,
    key: EncoderKey | None,
    images: int,
    texts: Sequence[str],
    own_objective: bool = False,
) -> Config:
    """Fills in what was left open, for a new run on so many images with these annotations."""
    method, is_fast = METHODS[config.method], key is not None and key.fast
    if config.fast_encoder and not is_fast:
        raise LynError("--fast-encoder is for SigLIP: choose that encoder, or leave the flag out")
    config = filled(config, fast_encoder=is_fast)
    if config.tagger == LINEAR and (method.module or not TASKS[config.task].is_tagging):
        raise LynError(f"--tagger {LINEAR} is for tags, and methods that train: leave it out")
    decoder = DEFAULT_DECODER if config.decoder == AUTO else config.decoder
    if TASKS[config.task].is_tagging and not method.module:
        pairs = images * len(set(texts))
        return _for_tags(filled(config, decoder=decoder), key, pairs, own_objective)
    if not method.trains_task_model:
        return filled(config, decoder=decoder, word_prior=False)

    network = _network(decoder)
    can = network.takes_word_prior and not method.decoder_options.get("blind")
    can = can and key is not None and has_text_tower(key)
    prior = config.word_prior
    if prior is None:
        prior = can and (network.needs_word_prior or is_english(texts))
    if prior and not can:
        raise LynError(
            "--word-prior needs an encoder with a text tower, such as SigLIP, and a decoder that "
            "takes it: choose those, or leave the flag out"
        )
    if network.needs_word_prior and not prior:
        raise LynError(
            f"--decoder {decoder} needs the word prior, and so an encoder with a text tower: "
            "choose SigLIP and leave out --no-word-prior, or choose another decoder"
        )
    is_few = len(texts) <= SMALL_SET and is_english(texts) and novelty(map(tokenize, texts)) > NOVEL
    if config.decoder == AUTO and not method.module and prior and is_few:
        decoder = SMALL_SET_DECODER

    values: dict[str, Any] = {}
    if config.preset == "default" and not method.module:
        values = _network(decoder).defaults(images, prior)
        if images <= SMALL_SET or prior:
            values["goal"] = "last" if images <= SMALL_SET else "cider"
        if prior and config.method == DEFAULT_METHOD:
            values["transfer_weight"] = 0.0  # beside the prior, neighbors pay only in decoding
    values = {k: v for k, v in values.items() if k not in {*given_names(config), *method.defaults}}
    return filled(config, **values, decoder=decoder, word_prior=prior)


def word_vectors(labels: Vocabulary | Tags, key: EncoderKey, config: Config) -> np.ndarray:
    """The text tower's vector for each word or tag."""
    words = [labels.forms[word].lower() for word in labels.ids.values()]
    if isinstance(labels, Tags):  # the tower would run the parts of `sea_lion` together
        words = [" ".join(re.split(r"[_:|/\s]+", tag)) for tag in words]
    return TextTower(key, cache_folder(config.cache_dir))(list(map(PROMPT.format, words)))


def _for_tags(config: Config, key: EncoderKey | None, pairs: int, own_objective: bool) -> Config:
    method = METHODS[config.method]
    taggers = (MLP,) if own_objective else method.taggers
    needing = [
        flag(name)
        for name in (*OF_THE_LINEAR_TAGGER, "word_prior", "final_fit")
        if getattr(config, name)
    ]
    tagger = config.tagger
    if tagger == AUTO:
        is_papers = config.preset != "default" or config.data == "toy"
        tagger = taggers[0] if needing or not (is_papers or pairs > MOST_PAIRS) else taggers[-1]
    asking = "your own objective" if own_objective else f"--method {config.method}"
    if tagger not in taggers:
        raise LynError(f"{asking} cannot train the {tagger} tagger: give --tagger {taggers[0]}")
    if needing and tagger == MLP:
        raise LynError(f"{needing[0]} is for the {LINEAR} tagger, not the {MLP}: leave it out")
    can = tagger == LINEAR and key is not None and has_text_tower(key)
    prior = can if config.word_prior is None else config.word_prior
    by_name = tagger == LINEAR and not method.tag_loss
    if (prior or by_name or config.extra_tags) and not (can and prior):
        asking = asking if by_name else flag("extra_tags" if config.extra_tags else "word_prior")
        raise LynError(
            f"{asking} needs the tags' names, and so an encoder with a text tower: "
            "choose SigLIP, and leave out --no-word-prior"
        )
    return filled(config, tagger=tagger, word_prior=prior)


def _network(name: str) -> type[Decoder]:
    return pkgutil.resolve_name(DECODERS[name])
