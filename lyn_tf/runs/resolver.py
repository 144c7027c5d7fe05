"""Gives every setting of a run its value.

    request + the stored run          ─►  plan, to resume
    request + the facts of the data   ─►  plan, for a new run

A plan is a `Config` that leaves nothing about the model open, and `run.json` keeps it. Only
`precision` and `index` may stay `auto`: they follow the machine, and the size of each search.
"""

import dataclasses
import math
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import flag
from lyn_tf.data.tasks import CAPTIONS
from lyn_tf.data.text import tokenize
from lyn_tf.data.text.english import is_english
from lyn_tf.data.text.novelty import novelty
from lyn_tf.runs import Run
from lyn_tf.runs.config import KNOWN_BY_NAME, Config
from lyn_tf.runs.options import MethodOptions
from lyn_tf.runs.registry import (
    AUTO,
    DECODERS,
    DEFAULT_DECODER,
    LANGUAGE_DECODER,
    LANGUAGE_MODELS,
    LIKELIHOOD,
    LINEAR,
    MLP,
    NEIGHBOR_TRANSFER,
    OF_THE_LINEAR_TAGGER,
    VLM_DECODER,
)
from lyn_tf.runs.request import LEFT_TO_THE_DATA, full_request

SMALL_SET = 2000  # Up to so many images, a validation split is too small to choose the epoch.
# Up to so many captions, each trains in hours at most on a processor.
MOST_CAPTIONS = {VLM_DECODER: 6000, LANGUAGE_DECODER: 2000}
# Where captions repeat their phrases more, the LSTM learns the language well enough.
NOVEL = {VLM_DECODER: 0.5, LANGUAGE_DECODER: 0.75}
FEW_QUESTIONS = 150  # With more, the quicker pretrained decoder asks as well as the one that sees.
_LEADING = ("task", "method", "preset")  # they choose the other settings' defaults


@dataclass(frozen=True)
class Facts:
    """What a new run's settings depend on: its training split and its encoder."""

    images: int
    annotations: Sequence[str]
    has_text_tower: bool = False
    is_encoder_fast: bool = False
    has_own_objective: bool = False
    has_splits: bool = True
    is_too_few: bool = False  # to learn from
    names_a_blind_model: bool = False  # whether --language-model is given, and is no SmolVLM


def resolve(request: Config, known: Config | Facts) -> Config:
    """The plan for a `full_request`. `known` is the stored run's plan, or a new run's facts."""
    if isinstance(known, Config):
        return _as_stored(request, known)
    if request.fast_encoder and not known.is_encoder_fast:
        raise LynError("--fast-encoder is for SigLIP: choose that encoder, or leave the flag out")
    method = request.method_entry
    values: dict[str, Any] = {"fast_encoder": known.is_encoder_fast}
    values["method"] = NEIGHBOR_TRANSFER if request.method == AUTO else request.method
    values["decoder"] = DEFAULT_DECODER if request.decoder == AUTO else request.decoder
    if request.final_fit is None:
        values["final_fit"] = not (known.has_splits or method.module)
    if request.task_entry.is_tagging and not method.module:
        values |= _for_a_tagger(request, known)
    elif request.tagger == LINEAR:
        raise LynError(f"--tagger {LINEAR} is for tags, and methods that train: leave it out")
    else:
        values |= {"tagger": None if request.tagger == AUTO else request.tagger}
        is_trained = method.trains_task_model
        values |= _for_a_decoder(request, known) if is_trained else {"word_prior": False}
    plan = request.with_derived(**values)
    _tell_of_unused_options(plan)
    return plan.with_given(request.given - {"method"}) if request.method == AUTO else plan


def run_to_train(config: Config, objective: object = None, *, writes: bool = True) -> Run:
    """The run that `config` names, with its plan if it exists, and otherwise with the request."""
    request, own = full_request(config), repr(objective) if objective else None
    if own and request.method_entry.module:
        raise LynError(f"--method {request.method} takes no objective: choose {NEIGHBOR_TRANSFER}")
    run = Run(str(request.out), writes=writes)
    if run.update:
        raise LynError(
            f"{run.path} has been updated since it was trained: "
            "go on with `lyn update`, or give a new --out"
        )
    run.config = request
    if run.exists():
        stored = run.description
        run.config = resolve(request, stored.config)
        changes = run.config.differences(stored.config)
        changes = [
            x for x in changes if x.startswith(tuple(f"{flag(n)} " for n in _LEADING))
        ] or changes
        changes += [f"the objective {stored.objective}, not {own}"] * (own != stored.objective)
        if changes:
            raise LynError(
                f"{run.path} was started with {'; '.join(changes)}: "
                "use those settings to resume it, or give a new --out"
            )
    return run


def _as_stored(request: Config, stored: Config) -> Config:
    """Takes from the stored run each setting that neither command gave."""
    could_be_picked = "method" not in stored.given or stored.method == NEIGHBOR_TRANSFER
    if request.method == AUTO and could_be_picked:
        request = request.with_derived(method=stored.method)
    if any(getattr(request, name) != getattr(stored, name) for name in _LEADING):
        return request  # which is refused
    left_open = {name for name in LEFT_TO_THE_DATA if getattr(request, name) in (None, AUTO)}
    given = (request.given | stored.given) - left_open
    kept = {name: value for name, value in stored.lasting().items() if name not in given}
    if request.final_fit is None:
        kept["final_fit"] = stored.final_fit
    plan = request.with_derived(**kept | {name: getattr(request, name) for name in KNOWN_BY_NAME})
    return plan.with_given(request.given - {"method"} | stored.given & {"method"})


def _network(decoder: str) -> Any:
    return pkgutil.resolve_name(DECODERS[decoder])


def _best_decoder(request: Config, facts: Facts) -> str:
    """A model that knows the language, if the captions are too few and too varied to teach it."""
    method, texts = request.method_entry, facts.annotations
    may_see = (
        request.leaves_room_for_tokens and facts.has_text_tower and not facts.names_a_blind_model
    )
    if may_see and facts.is_too_few:
        return VLM_DECODER
    is_the_papers = method.module or (method.borrows and request.method != AUTO)
    if is_the_papers or len(texts) > MOST_CAPTIONS[VLM_DECODER] or not is_english(texts):
        return DEFAULT_DECODER
    unseen = novelty(map(tokenize, texts[:: math.ceil(len(texts) / SMALL_SET) or 1]))
    may_see &= request.task == CAPTIONS.name or len(texts) <= FEW_QUESTIONS
    if may_see and unseen > NOVEL[VLM_DECODER]:
        return VLM_DECODER
    suits = len(texts) <= MOST_CAPTIONS[LANGUAGE_DECODER] and unseen > NOVEL[LANGUAGE_DECODER]
    has_prior = _takes_word_prior(request, facts, DEFAULT_DECODER)
    return LANGUAGE_DECODER if has_prior and suits else DEFAULT_DECODER


def _for_a_decoder(request: Config, facts: Facts) -> dict[str, Any]:
    method = request.method_entry
    decoder = _best_decoder(request, facts) if request.decoder == AUTO else request.decoder
    prior = _takes_word_prior(request, facts, decoder)
    values: dict[str, Any] = {}
    is_suited = request.preset == "default" and not method.module
    if is_suited or decoder == VLM_DECODER:
        values = _network(decoder).defaults(facts.images, prior)
        keeps_the_last = facts.images <= SMALL_SET or decoder == VLM_DECODER
        if keeps_the_last or prior:
            values["goal"] = "last" if keeps_the_last else "cider"
    picked = {}
    if request.method == AUTO and not facts.has_own_objective:
        # Beside the word prior, neighbors pay only in decoding.
        pays = "transfer_weight" in request.given or not (
            (prior and is_suited) or decoder == VLM_DECODER
        )
        if not (pays and request.transfer_weight and request.neighbors):
            picked, values["transfer_weight"] = {"method": LIKELIHOOD}, 0.0
    values = {k: v for k, v in values.items() if k not in {*request.given, *method.defaults}}
    if model := request.language_model or LANGUAGE_MODELS.get(decoder):
        values["language_model"] = model
    return values | picked | {"decoder": decoder, "word_prior": prior}


def _takes_word_prior(request: Config, facts: Facts, decoder: str) -> bool:
    network = _network(decoder)
    sees = not request.method_entry.decoder_options.get("blind")
    can, prior = network.takes_word_prior and sees and facts.has_text_tower, request.word_prior
    if prior is None:
        is_known = facts.is_too_few or is_english(facts.annotations)
        prior = can and (network.needs_word_prior or is_known)
        prior &= decoder != VLM_DECODER or request.task == CAPTIONS.name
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
    return prior


def _for_a_tagger(request: Config, facts: Facts) -> dict[str, Any]:
    method, tagger = request.method_entry, request.tagger
    taggers = (MLP,) if facts.has_own_objective else method.taggers
    of_the_linear = (*OF_THE_LINEAR_TAGGER, "word_prior")
    needing = [flag(name) for name in of_the_linear if getattr(request, name)]
    if tagger in (None, AUTO):
        is_the_papers = request.preset != "default" or request.data == "toy"
        tagger = taggers[0] if needing or request.final_fit or not is_the_papers else taggers[-1]
    asking = "your own objective" if facts.has_own_objective else f"--method {request.method}"
    if tagger not in taggers:
        raise LynError(f"{asking} cannot train the {tagger} tagger: give --tagger {taggers[0]}")
    if needing and tagger == MLP:
        raise LynError(f"{needing[0]} is for the {LINEAR} tagger, not the {MLP}: leave it out")
    can = tagger == LINEAR and facts.has_text_tower
    prior = can if request.word_prior is None else request.word_prior
    by_name = tagger == LINEAR and not method.tag_loss
    if (prior or by_name or request.extra_tags) and not (can and prior):
        asking = asking if by_name else flag("extra_tags" if request.extra_tags else "word_prior")
        raise LynError(
            f"{asking} needs the tags' names, and so an encoder with a text tower: "
            "choose SigLIP, and leave out --no-word-prior"
        )
    return {"tagger": tagger, "word_prior": prior}


def _tell_of_unused_options(plan: Config) -> None:
    """That is no mistake: a pipeline gives its settings to each of its methods."""
    own = {field.name for each in plan.method_entry.options for field in dataclasses.fields(each)}
    others = (field.name for field in dataclasses.fields(MethodOptions) if field.name not in own)
    if unused := [flag(name) for name in others if name in plan.given and getattr(plan, name)]:
        say(f"--method {plan.method} has no use for {', '.join(unused)}.")
