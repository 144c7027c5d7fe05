"""The table of tasks. It is plain data, so that settings and help can read it cheaply."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

BLEU = ("bleu_1", "bleu_2", "bleu_3", "bleu_4")
OF_LISTS = ("oracle_cider", "oracle_meteor", "oracle_spice", "distinct_4grams")
UNSUPPORTED = ("unsupported_words", "reference_unsupported_words")
CAPTION_METRICS = (*BLEU, "meteor", "rouge_l", "cider", "spice", *OF_LISTS, *UNSUPPORTED)
JUDGED = ("image_match", "reference_image_match", "fluency", "reference_fluency")  # by other models
RECALLS = ("recall_at_100", "pmi_recall_at_100")  # these need the model, not only its text
PRECISIONS = {"precision_at_1": 1, "precision_at_5": 5, "precision_at_10": 10}
TAG_METRICS = (*PRECISIONS, "tag_precision", "tag_recall", "tag_f1", "tags_recalled")

_TEXT = "text|alt|alttext|description|comment|sentence|annotation|reference|raw|prompt"
_CLASSES = ("label|keyword|attribute|hashtag", "class|classes|category|categories")


@dataclass(frozen=True)
class Task:
    """What a label is, and all that follows from that."""

    name: str  # the value of --task
    label: str  # what files and signatures call one label
    is_tagging: bool  # a label is kept whole, rather than cut into words
    model: str  # what its model is called
    module: str  # trains that model by likelihood
    labels_module: str  # has `labels_for(run, texts)`, and the `UNIT` that those are counted in
    columns: tuple[str, ...]  # patterns for the heading of a table's labels, the likeliest first
    encoder: str  # the default
    goals: tuple[str, ...]  # the validation scores that may choose an epoch
    metrics: tuple[str, ...]  # the keys of metrics.json
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # its changes to each
    request: str = ""  # what a vision-language model is asked; stored runs depend on its wording

    @property
    def kind(self) -> str:
        """The key under which files and signatures list an image's labels."""
        return f"{self.label}s"


CAPTIONS = Task(
    name="caption",
    label="caption",
    is_tagging=False,
    model="captioner",
    module="captions.captioner",
    labels_module="captions.labels",
    columns=("caption", _TEXT, "question", "tag"),
    encoder="google/siglip-base-patch16-224",
    goals=("nll", "cider", "last"),
    metrics=(*CAPTION_METRICS, *JUDGED, *RECALLS, "nll"),
    request="Write a one-line caption for this photo.",
)
QUESTIONS = replace(
    CAPTIONS,
    name="question",
    columns=("question", _TEXT, "caption", "tag"),
    request="Ask a question about this photo.",
)

_TAGGING = {"tune": True, "batch_size": 64, "patience": 6, "rebuilds_per_epoch": 1}
_TAG_TRANSFER = {"transfer_weight": 2.0, "penalty_weight": 800.0, "neighbors": 8}
TAGS = Task(
    name="tags",
    label="tag",
    is_tagging=True,
    model="tagger",
    module="tags.{tagger}.training",
    labels_module="tags.labels",
    columns=("tag", *_CLASSES, _TEXT, "caption"),
    encoder=CAPTIONS.encoder,
    goals=("nll", "average_precision"),
    metrics=(*TAG_METRICS, "map", "nll"),
    presets={
        "default": dict(_TAGGING | _TAG_TRANSFER, projection_units=32, weight_decay=1.0, epochs=24),
        "paper": dict(_TAGGING, epochs=200, learning_rate=1e-5),
    },
)

TASKS = {task.name: task for task in (CAPTIONS, QUESTIONS, TAGS)}
