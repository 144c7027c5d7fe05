"""Every setting of a run, and the presets."""

import copy
import dataclasses
import os
import textwrap
from collections.abc import Collection, Mapping
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from lyn_tf.core.errors import LynError
from lyn_tf.core.settings import Section, explanation, flag, suggestion
from lyn_tf.core.settings_files import anchored, read_settings
from lyn_tf.data.reading import DATA, SOURCE, Reading
from lyn_tf.data.tasks import CAPTIONS, TASKS
from lyn_tf.runs.conflicts import check_together
from lyn_tf.runs.options import MethodOptions
from lyn_tf.runs.registry import (
    AUTO,
    DECODERS,
    DEFAULT_DECODER,
    LANGUAGE_DECODER,
    LANGUAGE_MODELS,
    LINEAR,
    METHODS,
    MLP,
    NEIGHBOR_TRANSFER,
    TAGGERS,
    VLM_DECODER,
    Method,
)

RUN, METHOD, MODEL = Section("run"), Section("method"), Section("model")
TRAINING, DECODING = Section("training"), Section("decoding")
OUTPUT, LIMIT = Section("run", identity=False), Section("training", identity=False)
HARDWARE = Section("hardware", identity=False)

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "plain": {"word_prior": False},
    "paper": {
        "word_prior": False,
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
# What `tune` chooses. To give one of them turns it off.
TUNED = frozenset({"transfer_weight", "penalty_weight", "neighbors", "weight_decay"})
# Paths that may move.
KNOWN_BY_NAME = ("init_from", "extra_tags", "fully_tagged", "text_corpus", "detections")
MBR = "mbr"
_GOALS = tuple(dict.fromkeys(goal for task in TASKS.values() for goal in task.goals))
_ENCODERS = " or ".join(dict.fromkeys(task.encoder for task in TASKS.values()))
OF_DETECTIONS = ("detections", "detection_threshold")


@dataclass(frozen=True, kw_only=True, init=False)
class Config(MethodOptions, Reading):
    """The settings of a run. Those that are not given come from the preset.

    Each is also a flag of `lyn train` and a key of its `--config` file.

    Example:
        >>> Config(preset="paper", units=512).attention
        'additive'
    """

    data: str | tuple[str, ...] | None = SOURCE(
        None,
        "The annotated images; several are read as one set. Without it, a built-in set of scenes.",
        metavar="PATH",
    )
    collection: str | None = SOURCE(
        None,
        "The folder that keeps what was decided about the pictures. [.lyn, with the pictures]",
        metavar="DIR",
        before=None,
    )
    answers: bool = DATA(True, "Learn from the collection's answers too.", before=False)
    annotations_per_image: str | None = DATA(
        None, "Train on this many of an image's annotations, or a share: 20%. [all]", metavar="K"
    )
    max_images: int | None = DATA(None, "Use at most this many images of each split.", at_least=1)
    max_train_images: int | None = DATA(None, "Train on at most this many images.", at_least=0)
    labelled_images: int | None = DATA(
        None,
        "Keep the annotations of only this many training images. The rest become unlabelled.",
        at_least=1,
        before=None,
    )
    extra_tags: str | None = DATA(
        None, "Tags that have no example yet, a name a line.", metavar="FILE", before=None
    )
    fully_tagged: str | None = DATA(
        None,
        "The images that have all their true tags, a name a line.",
        metavar="FILE",
        before=None,
    )
    tags_per_image: float | None = DATA(
        None,
        "How many tags are true of an average image. It sets the scale of confidences. [estimated]",
        at_least=0.01,
        below=1e5,
        before=None,
    )
    data_seed: int = DATA(0, "Chooses those annotations and images.", at_least=0)

    preset: str = RUN(
        "default",
        "The settings to start from. Only default also suits the decoder and its training to the "
        "data; plain learns its language from the data alone.",
        choices=PRESETS,
    )
    out: str | None = OUTPUT(None, "The run folder. [runs/DATA]", metavar="RUN")
    init_from: str | None = RUN(
        None, "Start from this run's weights, and add to its vocabulary.", metavar="RUN"
    )
    export: bool = OUTPUT(True, "Export when training ends.")
    export_to: str | None = OUTPUT(
        None, "Where the export's versions go. [saved_models/RUN_NAME]", metavar="DIR"
    )
    with_examples: bool = OUTPUT(
        False, "Put the training images' vectors and captions in the export.", before=False
    )
    cache_dir: str | None = OUTPUT(
        None, "Where features are stored. [$LYN_CACHE_DIR, or the user's cache]", metavar="DIR"
    )
    seed: int = RUN(0, "Seeds the weights, batches and dropout.", at_least=0, below=2**31)

    method: Literal["auto"] | str = METHOD(
        AUTO,
        "What to train. auto picks what measures best on such data, and says what it picked.",
        choices=METHODS,
    )
    neighbors: int = METHOD(2, "N, the neighbors of an image.", at_least=0, below=257)
    index: Literal["auto", "exact", "scann"] = METHOD(
        "auto", "How neighbors are found; auto takes ScaNN from 20,000 images."
    )
    tune: bool = METHOD(
        False,
        "Choose λ, μ, N and the weight decay on validation data. [for tags, unless one is given]",
    )

    encoder: str | None = MODEL(
        None,
        "A Hugging Face name, a keras-hub preset, a folder, or builtin. "
        f"[{_ENCODERS}; builtin for the built-in set]",
    )
    image_size: int | None = MODEL(
        None, "The encoder's input side. [196 for DINOv2, else its own]", at_least=28
    )
    fast_encoder: bool | None = MODEL(
        None,
        "Run SigLIP with 8-bit products, which is quicker. [with the "
        "default preset and precision, unless there is a GPU]",
        before=False,
    )
    fine_tune_blocks: int = MODEL(
        0,
        "Train SigLIP's last N blocks too, of 12 in the default.",
        metavar="N",
        at_least=0,
        before=0,
    )
    decoder: str = MODEL(
        AUTO,
        f"The network that writes. auto takes {VLM_DECODER} for up to 6,000 varied English "
        f"captions, none, or 150 questions, unless --method names the paper's. Otherwise it takes "
        f"{DEFAULT_DECODER}, which is much quicker.",
        choices=(AUTO, *DECODERS),
        before=DEFAULT_DECODER,
    )
    tagger: str | None = MODEL(
        AUTO,
        f"The model that tags. auto takes {LINEAR}, which uses names and untagged images and "
        f"gives confidences, unless the preset or the method calls for the paper's {MLP}.",
        choices=(AUTO, *TAGGERS),
        before=MLP,
    )
    language_model: str | None = MODEL(
        None,
        f"A SmolVLM for the {VLM_DECODER} decoder, or a GPT-2 or Llama for the {LANGUAGE_DECODER} "
        f"one: a Hugging Face name, or a folder. [{LANGUAGE_MODELS[VLM_DECODER]}; "
        f"{LANGUAGE_MODELS[LANGUAGE_DECODER]}]",
        before=LANGUAGE_MODELS[LANGUAGE_DECODER],
    )
    language_revision: str | None = MODEL(
        None,
        "Its commit on Hugging Face. [the one in the cache, or else the newest]",
        metavar="COMMIT",
        before=None,
    )
    word_prior: bool | None = MODEL(
        None,
        "Let the encoder's text tower score every word or tag against the image. [if the encoder "
        "has one, and it knows the captions' language]",
        before=False,
    )
    units: int = MODEL(256, "The width of the decoder, or of a tagger's hidden layer.", at_least=1)
    attention: Literal["cosine", "additive"] = MODEL("cosine", "How regions are scored.")
    gate: Literal["adaptive", "fixed"] = MODEL(
        "adaptive", "How much a word attends to the regions: a learned share, α, or always half."
    )
    projection_units: int = MODEL(256, "The hidden width of r(·).", at_least=1)
    min_count: int = MODEL(
        3, "Rarer words become unknown. It is lowered if that hides a tenth of all.", at_least=1
    )
    max_length: int = MODEL(50, "The most words that are learned or written.", at_least=1)

    epochs: int = LIMIT(16, "The most epochs.", at_least=1)
    goal: str | None = TRAINING(
        None,
        "The validation score that chooses the epoch, or last. [last for vlm or up to 2,000 "
        "images, then cider with the word prior and nll without; average_precision for the MLP]",
        choices=_GOALS,
    )
    final_fit: bool | None = LIMIT(
        None,
        "Then train on the images of all splits, and predict with that. [if the data has none]",
        before=False,
    )
    patience: int = TRAINING(3, "Stop after this many epochs with no better score.", at_least=1)
    batch_size: int = TRAINING(32, "The images in a step.", at_least=1)
    learning_rate: float = TRAINING(3e-3, "The decoder's peak learning rate.", at_least=0)
    learning_rate_decay: float = TRAINING(0.9, "Multiplies the rates each epoch.", at_least=0)
    fine_tune_epochs: int = TRAINING(3, "The epochs of --fine-tune-blocks.", at_least=1, before=3)
    fine_tune_rate: float = TRAINING(1e-4, "Their peak learning rate.", at_least=0, before=1e-4)
    weight_decay: float = TRAINING(0.25, "AdamW's weight decay.", at_least=0)
    dropout: float = TRAINING(0.5, "The share of units that is dropped.", at_least=0, below=0.99)
    averaging: float = TRAINING(
        0.2, "Average the weights over about this last share of the steps.", at_least=0, below=1
    )

    decoding: Literal["mbr", "beam", "sample"] = DECODING(
        "mbr", f"How captions are found. {MBR} is minimum Bayes risk."
    )
    beam_size: int = DECODING(20, "The beams, and so an image's captions.", at_least=1, below=1001)
    min_length: int = DECODING(1, "The fewest words in a caption.", at_least=1)
    length_penalty: float = DECODING(0.0, "Above 0, favors longer captions.", at_least=0, below=10)
    beam_groups: int = DECODING(
        1, "Above 1, diverse beam search with this many groups.", at_least=1, below=51
    )
    diversity: float = DECODING(
        0.5, "A group's penalty for taking an earlier group's word.", at_least=0, below=1e4
    )
    temperature: float = DECODING(0.7, "Higher samples are more varied.", at_least=0.01, below=100)
    top_k: int | None = DECODING(
        None, "Sample among this many words at each step. [all]", at_least=1, below=2**31
    )
    top_p: float | None = DECODING(
        None, "Sample among the best words with this probability. [all]", at_least=0, below=1.001
    )
    no_repeat: int | None = DECODING(
        None,
        "Never repeat this many words in a row; 0 allows it. [3, nor any word that training "
        "captions seldom repeat; 0 for beam]",
        at_least=0,
        below=21,
    )
    clean_endings: bool | None = DECODING(
        None, 'Never end on a word such as "a" or "on". [yes; no for beam]'
    )

    precision: Literal["auto", "float32", "bfloat16"] = HARDWARE("auto", "That of matrix products.")
    onednn: bool | None = HARDWARE(None, "Use oneDNN on the processor. [by hardware]")
    xla: bool | None = HARDWARE(None, "Compile with XLA. [by hardware]")

    # The names of the settings that were given. `dataclasses.replace` hands it on.
    _given: InitVar[frozenset[str]] = frozenset()

    def __init__(self, **settings: Any) -> None:
        given = frozenset(settings.pop("_given", settings))
        defaults = _defaults(settings, given)
        for name in settings.keys() - defaults.keys():
            raise LynError(
                f"unknown setting {name!r}{suggestion(name, defaults)}: see `lyn train --help-all`"
            )
        if type(settings.get("annotations_per_image")) is int:
            settings["annotations_per_image"] = str(settings["annotations_per_image"])
        vars(self).update(defaults | settings)
        Reading.__post_init__(self)
        changed = {name for name, value in defaults.items() if getattr(self, name) != value}
        vars(self)["_given"] = given | changed
        check_together(self)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """Reads settings from a TOML file, in which paths start from the file's folder.

        Args:
            path: the file. Its settings win over the preset's.
            overrides: settings that win over the file's.

        Returns:
            The settings, which are checked once they are merged.

        Example:
            >>> _ = Path("settings.toml").write_text("epochs = 3\\nunits = 64")
            >>> Config.from_file("settings.toml", epochs=5).epochs
            5
        """
        settings = anchored(read_settings(Path(path)), Path(path).parent)
        try:
            return cls(**settings | overrides)
        except LynError as error:
            by_flag = any(f"{flag(name)} " in str(error) for name in overrides)
            raise LynError(str(error) if by_flag else f"{path}: {error}") from None

    def identity(self) -> dict[str, Any]:
        """The settings that make this run the run that it is."""
        fields = (field for field in dataclasses.fields(self) if field.metadata["identity"])
        return {field.name: getattr(self, field.name) for field in fields} | {
            name: (path := getattr(self, name)) and Path(path).name for name in KNOWN_BY_NAME
        }

    @property
    def method_entry(self) -> Method:
        """Until it is resolved, auto has the entry of the method that can do the most."""
        return METHODS[NEIGHBOR_TRANSFER if self.method == AUTO else self.method]

    @property
    def consults_examples(self) -> bool:
        """Whether the model looks at training examples as it predicts."""
        method = self.method_entry
        if self.task_entry.is_tagging:
            return method.copies_examples or self.tagger == LINEAR
        retrieves = self.decoding == MBR and not self.reads_tokens
        retrieves |= self.decoder == LANGUAGE_DECODER
        return method.copies_examples or (method.trains_task_model and retrieves)

    @property
    def reads_tokens(self) -> bool:
        """Whether the model is a vision-language model, which has a tower of its own."""
        return self.decoder == VLM_DECODER and not self.task_entry.is_tagging

    @property
    def sees_regions(self) -> bool:
        """Whether the model may use more of the encoder's output than one vector a picture."""
        sees_one = self.reads_tokens or (
            self.task_entry.is_tagging and not self.method_entry.module
        )
        return bool(self.fine_tune_blocks or not sees_one)

    @property
    def leaves_room_for_tokens(self) -> bool:
        """Whether the decoder is still open, and nothing that was asked rules out that model."""
        method = self.method_entry
        is_the_papers = (method.borrows and self.method != AUTO) or self.preset != "default"
        has_pictures = self.data and self.encoder in (None, CAPTIONS.encoder) and not self.features
        is_open = self.decoder == AUTO and not (method.module or method.decoder)
        is_ruled_out = is_the_papers or self.fine_tune_blocks or self.word_prior is False
        return bool(
            not self.task_entry.is_tagging and is_open and has_pictures and not is_ruled_out
        )

    @property
    def products(self) -> str:
        """`precision`, which for a vision-language model is by default that of its export."""
        return "float32" if self.precision == AUTO and self.reads_tokens else self.precision

    @property
    def gives_confidences(self) -> bool:
        """A question is neither true nor false, and so has none."""
        if self.task_entry.is_tagging:
            return self.tagger == LINEAR
        return self.reads_tokens and self.task == CAPTIONS.name

    @property
    def needs_labels(self) -> bool:
        """A vision-language model writes captions without having seen one. A tagger can go by
        the tags' names, and by answers."""
        if self.task_entry.is_tagging:
            return bool(self.method_entry.module) or self.tagger == MLP
        return not (
            (self.reads_tokens or self.leaves_room_for_tokens) and self.task == CAPTIONS.name
        )

    def lasting(self) -> dict[str, Any]:
        """The settings that a resumed run keeps, unless a command gives them."""
        return self.identity() | {"epochs": self.epochs}

    @property
    def given(self) -> frozenset[str]:
        """The names of the settings that were asked for, rather than left to a default."""
        return vars(self)["_given"]

    def with_given(self, names: Collection[str]) -> Self:
        """A copy in which just these settings count as given."""
        other = copy.copy(self)
        vars(other)["_given"] = frozenset(names)
        return other

    def with_derived(self, **values: Any) -> Self:
        """A copy with values that were worked out, and so do not count as given."""
        return dataclasses.replace(self, **values).with_given(self.given)

    def differences(self, other: Self) -> list[str]:
        """The changes from `other` that would make this a different run."""
        theirs = other.identity()
        return [
            f"{flag(name)} {theirs[name]}, not {value}"
            for name, value in self.identity().items()
            if value != theirs[name]
        ]


def _defaults(settings: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
    """Each setting's own default, then the preset's, the task's and the method's."""
    values: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(Config)}
    preset, task, method = (str(settings.get(k, values[k])) for k in ("preset", "task", "method"))
    values |= PRESETS.get(preset, {})
    changes = TASKS[task].presets if task in TASKS else {}
    values |= changes.get(preset, changes.get("default", {}))
    values |= METHODS[method].defaults if method in METHODS else {}
    return values if TUNED.isdisjoint(given) else values | {"tune": False}


def names_in(*sections: Section) -> tuple[str, ...]:
    titles = {section.title for section in sections}
    return tuple(f.name for f in dataclasses.fields(Config) if f.metadata["group"] in titles)


Config.__doc__ = f"{Config.__doc__}\n    Args:\n" + "\n".join(
    textwrap.indent(
        textwrap.fill(f"{field.name}: {explanation(field)}", 88, subsequent_indent="    "), " " * 8
    )
    for field in dataclasses.fields(Config)
)
