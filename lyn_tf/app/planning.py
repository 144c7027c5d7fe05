"""Makes a new run's plan from what its data and its published models are like."""

import pkgutil

from lyn_tf.data import Dataset
from lyn_tf.pretrained.hub import revision_of
from lyn_tf.pretrained.language_model import explaining_failure
from lyn_tf.pretrained.smolvlm import SmolVlm
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.text_tower import has_text_tower
from lyn_tf.runs.config import Config
from lyn_tf.runs.inputs import is_too_few
from lyn_tf.runs.registry import DECODERS, LANGUAGE_MODELS
from lyn_tf.runs.resolver import Facts, resolve
from lyn_tf.transfer.objective import Objective


def planned(
    request: Config, dataset: Dataset, source: EncoderSource | None, objective: Objective | None
) -> Config:
    """A language model is pinned to its revision, as an encoder is."""
    train = dataset.split("train")
    train = [example for example in train if example.content] or train  # those that can be read
    texts = [text for example in train for text in example.annotations]
    encoder = (has_text_tower(source.key), source.key.fast) if source else (False, False)
    is_asked = request.language_model and request.leaves_room_for_tokens
    is_blind = bool(is_asked and not SmolVlm.of(request).is_one)
    others = bool(objective), dataset.has_splits, is_too_few(dataset, request), is_blind
    plan = resolve(request, Facts(len(train), texts, *encoder, *others))
    if plan.decoder not in LANGUAGE_MODELS or not plan.language_model:
        return plan
    with explaining_failure(plan.language_model):
        return plan.with_derived(
            language_revision=revision_of(plan.language_model, plan.language_revision)
        )


def forecast(plan: Config, dataset: Dataset) -> str | None:
    """How long training will take, where that is long."""
    if plan.task_entry.is_tagging:
        return None
    return pkgutil.resolve_name(DECODERS[plan.decoder]).forecast(plan, dataset)
