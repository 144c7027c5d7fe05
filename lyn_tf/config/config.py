"""Every setting of a run, and the presets."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

from lyn_tf.config.fields import flag, setting, suggestion
from lyn_tf.config.files import anchored, read_settings
from lyn_tf.config.reading import DATA, Reading
from lyn_tf.errors import LynError

RUN, METHOD, MODEL, TRAINING, DECODING, HARDWARE = (
    "run",
    "method",
    "model",
    "training",
    "decoding",
    "hardware",
)
Method = Literal[
    "lyn",
    "lyn-no-attention",
    "no-refine",
    "augment",
    "mle",
    "label-smoothing",
    "scst",
    "cgan",
    "gru",
    "unconditioned",
    "nearest",
    "consensus",
    "shuffled",
    "human",
    "melm",
    "vote",
    "frequency",
]
OBJECTIVES = get_args(Method)[:6]  # the settings of one objective, for every task
TAG_BASELINES = ("vote", "frequency")
RIVALS = ("scst", "cgan")

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "encoder": "timm/resnet152.a1_in1k",
        "annotations_per_image": "1",
        "units": 1024,
        "attention": "additive",
        "neighbors": 4,
        "projection_units": 512,
        "learning_rate": 1e-4,
        "learning_rate_decay": 1.0,
        "weight_decay": 0.0,
        "averaging": 0.0,
        "epochs": 50,
        "decoding": "beam",
    },
}
# What a preset changes for tags.
_FOR_TAGS = {"tune": True, "batch_size": 64, "patience": 6, "rebuilds_per_epoch": 1}
TAG_PRESETS: dict[str, dict[str, Any]] = {
    "default": _FOR_TAGS
    | {
        "transfer_weight": 2.0,
        "penalty_weight": 800.0,
        "neighbors": 8,
        "projection_units": 32,
        "weight_decay": 1.0,
        "epochs": 24,
    },
    "paper": _FOR_TAGS | {"epochs": 200, "learning_rate": 1e-5},
}
# What `tune` chooses. To give one of them turns it off.
TUNED = ("transfer_weight", "penalty_weight", "neighbors", "weight_decay")


@dataclass(frozen=True, kw_only=True, init=False)
class Config(Reading):
    """The settings of a run, by keyword. Those not given come from the preset.

    Each is also a flag of `lyn train` and a key of its `--config` file.
    """

    data: str | None = setting(
        None,
        "The annotated images. Without it, a built-in set of drawn scenes.",
        group=DATA,
        metavar="PATH",
        identity=False,
    )
    annotations_per_image: str | None = setting(
        None,
        "Train on this many of an image's annotations, or on a share such as 20%. [all]",
        group=DATA,
        metavar="K",
    )
    max_images: int | None = setting(None, "A cap on each split.", group=DATA, at_least=1)
    max_train_images: int | None = setting(
        None, "A cap on the training split alone.", group=DATA, at_least=1
    )
    data_seed: int = setting(0, "Draws those annotations and images.", group=DATA, at_least=0)

    preset: Literal["default", "paper"] = setting(
        "default", "The settings to start from.", group=RUN
    )
    out: str | None = setting(
        None, "The run folder. [runs/DATA]", group=RUN, metavar="RUN", identity=False
    )
    init_from: str | None = setting(
        None, "Start from this run's weights, and add to its vocabulary.", group=RUN, metavar="RUN"
    )
    export: bool = setting(True, "Export when training ends.", group=RUN, identity=False)
    export_to: str | None = setting(
        None,
        "Where the export's versions go. [saved_models/RUN_NAME]",
        group=RUN,
        metavar="DIR",
        identity=False,
    )
    cache_dir: str | None = setting(
        None,
        "Where features are stored. [$LYN_CACHE_DIR, or the user's cache folder]",
        group=RUN,
        metavar="DIR",
        identity=False,
    )
    seed: int = setting(
        0, "Draws weights, batches and dropout.", group=RUN, at_least=0, below=2**31
    )

    method: Method = setting("lyn", "What to train.", group=METHOD)
    form: Literal["anchored", "printed"] = setting(
        "anchored", "The form of the objective; printed is the paper's, for study.", group=METHOD
    )
    transfer_weight: float = setting(
        0.5, "λ, the weight of the neighbors' labels.", group=METHOD, at_least=0
    )
    penalty_weight: float = setting(
        200.0, "μ, the weight of the penalty that holds r(·).", group=METHOD, at_least=0
    )
    neighbors: int = setting(
        2, "N, the neighbors of an image.", group=METHOD, at_least=0, below=257
    )
    smoothing: float = setting(
        0.1, "The mass that label-smoothing spreads.", group=METHOD, at_least=0, below=1
    )
    rebuilds_per_epoch: int = setting(
        2, "How often neighbors are found anew.", group=METHOD, at_least=1
    )
    index: Literal["auto", "exact", "scann"] = setting(
        "auto", "How neighbors are found; auto takes ScaNN from 20,000 images.", group=METHOD
    )
    tune: bool = setting(
        False,
        "Choose λ, μ, N and the weight decay on validation data. [for tags, unless one is given]",
        group=METHOD,
    )
    policy_epochs: int = setting(
        3, "The most epochs of scst's and cgan's policy gradient.", group=METHOD, at_least=1
    )
    policy_rate: float = setting(1e-4, "Their peak learning rate.", group=METHOD, at_least=0)
    samples: int = setting(
        4,
        "Captions that scst draws an image; rollouts that cgan draws a word.",
        group=METHOD,
        at_least=1,
    )
    melm_features: Literal["baseline", "score", "dmsm", "gru"] = setting(
        "dmsm", "What melm uses. Each choice adds to those before it.", group=METHOD
    )

    encoder: str | None = setting(
        None,
        "A Hugging Face name, a keras-hub preset, a folder, or builtin. "
        "[google/siglip-base-patch16-224; facebook/dinov2-small for tags; builtin for the "
        "built-in set]",
        group=MODEL,
    )
    image_size: int | None = setting(
        None, "The encoder's input side. [196 for DINOv2, else its own]", group=MODEL, at_least=28
    )
    units: int = setting(
        256, "The width of the LSTM, or of a tagger's hidden layer.", group=MODEL, at_least=1
    )
    attention: Literal["cosine", "additive"] = setting(
        "cosine", "How regions are scored.", group=MODEL
    )
    gate: Literal["adaptive", "fixed"] = setting(
        "adaptive",
        "How much a word looks at the regions: a learned share, α, or always half.",
        group=MODEL,
    )
    projection_units: int = setting(256, "The hidden width of r(·).", group=MODEL, at_least=1)
    min_count: int = setting(
        3, "Rarer words are unknown. Lowered if that hides over a tenth.", group=MODEL, at_least=1
    )
    max_length: int = setting(
        50, "The most words that are learned from a label or written.", group=MODEL, at_least=1
    )

    epochs: int = setting(16, "The most epochs.", group=TRAINING, at_least=1, identity=False)
    goal: Literal["nll", "cider", "average_precision"] | None = setting(
        None,
        "The validation score that chooses the epoch. [nll; cider for scst; average_precision "
        "for tags; cgan keeps its last epoch]",
        group=TRAINING,
    )
    patience: int = setting(
        3,
        "Stop after this many epochs with no better validation score.",
        group=TRAINING,
        at_least=1,
    )
    batch_size: int = setting(32, "Images a step.", group=TRAINING, at_least=1)
    learning_rate: float = setting(3e-3, "The decoder's peak rate.", group=TRAINING, at_least=0)
    learning_rate_decay: float = setting(
        0.9, "What an epoch multiplies the rates by.", group=TRAINING, at_least=0
    )
    projection_rate: float = setting(
        0.1, "The rate of r(·), as a share of the decoder's.", group=TRAINING, at_least=0
    )
    weight_decay: float = setting(0.25, "AdamW's decay.", group=TRAINING, at_least=0)
    dropout: float = setting(0.5, "The share dropped.", group=TRAINING, at_least=0, below=0.99)
    averaging: float = setting(
        0.2,
        "Keep an average of the weights over about this last share of the steps.",
        group=TRAINING,
        at_least=0,
        below=1,
    )

    decoding: Literal["consensus", "beam", "sample"] = setting(
        "consensus", "How an image's captions are found and chosen.", group=DECODING
    )
    beam_size: int = setting(
        20, "Beams, and so captions an image.", group=DECODING, at_least=1, below=1001
    )
    min_length: int = setting(1, "The fewest words in a caption.", group=DECODING, at_least=1)
    length_penalty: float = setting(
        0.0, "Above 0, the search favors longer captions.", group=DECODING, at_least=0, below=10
    )
    beam_groups: int = setting(
        1,
        "Above 1, diverse beam search with this many groups.",
        group=DECODING,
        at_least=1,
        below=51,
    )
    diversity: float = setting(
        0.5, "What a group pays for an earlier one's word.", group=DECODING, at_least=0, below=1e4
    )
    temperature: float = setting(
        0.7, "Of sampling. Higher is more varied.", group=DECODING, at_least=0.01, below=100
    )
    top_k: int | None = setting(
        None, "Sample among this many words a step. [all]", group=DECODING, at_least=1, below=2**31
    )
    top_p: float | None = setting(
        None,
        "Sample among the best words that have this much probability. [all]",
        group=DECODING,
        at_least=0,
        below=1.001,
    )
    no_repeat: int | None = setting(
        None,
        "Never repeat this many words in a row; 0 allows it. [3, nor any word that training "
        "captions seldom repeat; 0 for beam]",
        group=DECODING,
        at_least=0,
        below=21,
    )
    clean_endings: bool | None = setting(
        None, 'Never end on a word such as "a" or "on". [yes; no for beam]', group=DECODING
    )

    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "The precision of products.", group=HARDWARE, identity=False
    )
    onednn: bool | None = setting(
        None, "Use oneDNN on the processor. [by hardware]", group=HARDWARE, identity=False
    )
    xla: bool | None = setting(
        None, "Compile with XLA. [by hardware]", group=HARDWARE, identity=False
    )

    def __init__(self, **settings: Any) -> None:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        for name in settings.keys() - defaults.keys():
            raise LynError(
                f"unknown setting {name!r}{suggestion(name, defaults)}: see `lyn train --help`"
            )
        if type(settings.get("annotations_per_image")) is int:
            settings["annotations_per_image"] = str(settings["annotations_per_image"])
        name = str(settings.get("preset", "default"))
        preset = PRESETS.get(name, {})
        if settings.get("task") == "tags":
            preset = preset | TAG_PRESETS.get(name, {})
        if not settings.keys().isdisjoint(TUNED):
            preset = preset | {"tune": False}
        for name, value in (defaults | preset | settings).items():
            object.__setattr__(self, name, value)
        self.__post_init__()
        if self.min_length > self.max_length:
            raise LynError(f"--min-length must be at most --max-length, {self.max_length}")
        for_tags = (*OBJECTIVES, *TAG_BASELINES)
        if self.task == "tags" and self.method not in for_tags:
            raise LynError(
                f"--method {self.method} does not tag: choose from {', '.join(for_tags)}"
            )
        if self.task != "tags" and (self.method in TAG_BASELINES or self.tune):
            asked = "--tune" if self.tune else f"--method {self.method}"
            raise LynError(f"{asked} is for tags: give --task tags, or leave it out")
        if self.goal == ("cider" if self.task == "tags" else "average_precision"):
            raise LynError(f"--goal {self.goal} is no score of --task {self.task}: choose another")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """Reads a TOML file of settings. `overrides` win over it, and it wins over the preset."""
        path = Path(path)
        settings = anchored(read_settings(path), path.parent)
        try:
            cls(**{name: settings[name] for name in settings.keys() - overrides.keys()})
        except LynError as error:
            raise LynError(f"{path}: {error}") from None
        return cls(**settings | overrides)

    def identity(self) -> dict[str, Any]:
        """The settings that make this run the run that it is."""
        fields = (field for field in dataclasses.fields(self) if field.metadata["identity"])
        settings = {field.name: getattr(self, field.name) for field in fields}
        return settings | {"init_from": self.init_from and Path(self.init_from).name}

    def differences(self, other: Self) -> list[str]:
        """The changes from `other` that would make this a different run."""
        theirs = other.identity()
        return [
            f"{flag(name)} {theirs[name]}, not {value}"
            for name, value in self.identity().items()
            if value != theirs[name]
        ]
