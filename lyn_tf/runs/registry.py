"""The tables of methods and of decoders. docs/extending.md says how to add to them.

They are plain data that names modules, so that reading them does not import TensorFlow.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lyn_tf.core.settings import Settings
from lyn_tf.data.tasks import CAPTIONS, TASKS
from lyn_tf.runs.options import (
    GrammarOptions,
    MelmOptions,
    PolicyOptions,
    SmoothingOptions,
    TransferOptions,
)

AUTO = "auto"  # leaves a method, a decoder or a tagger to the resolver
SENTENCE_TASKS = tuple(name for name, task in TASKS.items() if not task.is_tagging)
TAG_TASKS = tuple(name for name, task in TASKS.items() if task.is_tagging)
LINEAR, MLP = TAGGERS = ("linear", "mlp")
OF_THE_LINEAR_TAGGER = ("extra_tags", "fully_tagged", "tags_per_image")  # its own settings
_POLICY, _RETRIEVAL = "baselines.policy_gradient", "baselines.retrieval.training"
_MLE = {"transfer_weight": 0.0}


@dataclass(frozen=True)
class Method:
    """A value of --method.

    Its module, a path from `lyn_tf`, has `train(job)` and `load(run)`. If it exports only a part of
    itself, the module also has `load_exported(run)`. It may have `check(config, dataset)`, to
    refuse a new run before any image is encoded.
    """

    summary: str  # for --help
    module: str | None = None  # None stands for the task's own model
    tasks: tuple[str, ...] = tuple(TASKS)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # they win over the preset
    objective: Mapping[str, Any] = field(default_factory=lambda: _MLE)  # arguments that it fixes
    options: tuple[type[Settings], ...] = ()  # the settings that not every method takes
    decoder: str | None = None  # the only one that it works with
    decoder_options: Mapping[str, Any] = field(default_factory=dict)
    taggers: tuple[str, ...] = (MLP,)  # those that it can train, the usual one first
    tag_loss: str | None = (
        None  # the linear tagger's, in `lyn_tf.tags.linear.losses`; None fits no tag
    )
    warm_starts: bool = False  # whether a method with a module of its own takes --init-from
    exports: bool = True
    copies_examples: bool = False  # whether it is nothing without them
    exported_part: str | None = None  # what the export holds, if not the whole
    generator: str | None = None  # the class that writes its captions from detections

    @property
    def trains_task_model(self) -> bool:
        """Whether its network is the task's usual one, however it is trained."""
        return self.module is None or self.warm_starts

    @property
    def borrows(self) -> bool:
        return TransferOptions in self.options


def _transfer(summary: str, **objective: bool) -> Method:
    return Method(summary, objective=objective, options=(TransferOptions,))


def _linear(summary: str, loss: str | None) -> Method:
    return Method(summary, tasks=TAG_TASKS, taggers=(LINEAR,), tag_loss=loss)


def _copying(summary: str, tasks: tuple[str, ...]) -> Method:
    return Method(summary, _RETRIEVAL, tasks, copies_examples=True)


def _grammar(summary: str, generator: str) -> Method:
    name = f"lyn_tf.baselines.grammar.generators.{generator}"
    return Method(
        summary,
        "baselines.grammar.generation",
        (CAPTIONS.name,),
        options=(GrammarOptions,),
        exports=False,
        generator=name,
    )


NEIGHBOR_TRANSFER, LIKELIHOOD = "lyn", "mle"
METHODS = {
    "lyn": replace(
        _transfer("The paper's neighbor transfer, with attention's weight on each word."),
        taggers=TAGGERS,
        tag_loss="assume_negative",
    ),
    "lyn-no-attention": _transfer("Borrows every word in full.", attention=False),
    "no-refine": _transfer("Keeps the encoder's own neighbors.", refine=False),
    "augment": _transfer(
        "Trains on the neighbors' labels, unweighted.",
        attention=False,
        similarity=False,
        refine=False,
    ),
    "mle": Method(
        "Maximum likelihood, without borrowing.", taggers=TAGGERS, tag_loss="cross_entropy"
    ),
    "label-smoothing": Method(
        "Maximum likelihood with smoothed labels.", options=(SmoothingOptions,)
    ),
    "scst": Method(
        "Self-critical training on CIDEr.",
        f"{_POLICY}.scst",
        SENTENCE_TASKS,
        options=(PolicyOptions,),
        warm_starts=True,
    ),
    "cgan": Method(
        "Trains against a learned evaluator.",
        f"{_POLICY}.cgan",
        SENTENCE_TASKS,
        decoder="adaptive",
        decoder_options={"noise": 64},
        options=(PolicyOptions,),
        warm_starts=True,
    ),
    "gru": Method("The same as mle with --decoder gru.", tasks=SENTENCE_TASKS, decoder="gru"),
    "unconditioned": Method(
        "A decoder that sees no image.",
        tasks=SENTENCE_TASKS,
        decoder="adaptive",
        decoder_options={"blind": True},
    ),
    "nearest": _copying("Copies the nearest images' captions.", SENTENCE_TASKS),
    "consensus": _copying("Copies the caption that most agree with.", SENTENCE_TASKS),
    "shuffled": Method(
        "Training captions at random.", "baselines.shuffled", SENTENCE_TASKS, exports=False
    ),
    "human": Method(
        "One reference against the others.", "baselines.human", SENTENCE_TASKS, exports=False
    ),
    "melm": Method(
        "Word detectors and a maximum-entropy language model.",
        "baselines.melm.stages",
        SENTENCE_TASKS,
        options=(MelmOptions,),
        exported_part="Word detectors",
    ),
    "midge": _grammar("Grows syntactic trees around detections.", "midge:Midge"),
    "babytalk": _grammar("A CRF over detections fills a template.", "babytalk:BabyTalk"),
    "yang": _grammar("An HMM adds a verb and a scene to detections.", "yang:Yang"),
    "vote": _copying("The nearest images vote for their tags.", TAG_TASKS),
    "frequency": Method("The most frequent tags, whatever the image.", _RETRIEVAL, TAG_TASKS),
    "zero-shot": _linear("Goes by the tags' names alone.", None),
    "assume-negative": _linear("Takes unknown tags to be false.", "assume_negative"),
    "entropy-maximization": _linear("Keeps unknown tags undecided.", "entropy_maximization"),
    "generalized-robust": _linear("Gives unknown tags soft pseudo-labels.", "generalized_robust"),
}

# Each names a subclass of `lyn_tf.captions.decoder.Decoder`.
DEFAULT_DECODER, LANGUAGE_DECODER, VLM_DECODER = "adaptive", "pretrained", "vlm"
DECODERS = {
    "adaptive": "lyn_tf.captions.adaptive.decoder:AdaptiveDecoder",
    "pretrained": "lyn_tf.captions.pretrained.decoder:PretrainedDecoder",
    "vlm": "lyn_tf.captions.vlm.decoder:VlmDecoder",
    "gru": "lyn_tf.captions.gru.decoder:GruDecoder",
}
# The published model that a decoder starts from, unless --language-model names another.
LANGUAGE_MODELS = {
    LANGUAGE_DECODER: "distilbert/distilgpt2",
    VLM_DECODER: "HuggingFaceTB/SmolVLM-500M-Instruct",
}
