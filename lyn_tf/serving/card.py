"""The model card that travels with an export."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from lyn_tf import __version__
from lyn_tf.core.console import printable
from lyn_tf.core.settings_files import paths_in
from lyn_tf.evaluation.metrics.table import format_scores
from lyn_tf.methods.centres import FEWEST_IN_A_CENTRE
from lyn_tf.runs import Run
from lyn_tf.runs.choice import what_auto_picked
from lyn_tf.runs.registry import LANGUAGE_MODELS, LINEAR
from lyn_tf.tags.linear.learners import chosen_trial
from lyn_tf.tags.linear.tagger import LinearTagger


def model_card(run: Run, held_out: Run, kind: str, signatures: Mapping[str, Any]) -> str:
    """The scores are those of `held_out`, which is `run` unless that is its final fit."""
    scores = held_out.scores_of(held_out.model_digest())
    config, examples = run.config, run.training_examples
    title = f"A {config.task} model"
    scored = [_scores(split, metrics) for split, metrics in scores.items()]
    if scored and held_out.folder != run.folder:
        scored.append("These are from before the held-out images joined its training.")
    if part := config.method_entry.exported_part:
        title, scored = part, [f"The run's are of its {run.task.kind}, not of these {kind}."]
    data = {
        "source": " + ".join(
            Path(path).name for path in paths_in(config.data or "built-in scenes")
        ),
        "training images": f"{len(examples):,}",
        "annotations": f"{sum(len(example.annotations) for example in examples):,}",
        "vocabulary": f"{len(run.labels):,}",
        "encoder": _short(config.encoder or "none: the user's own features"),
    }
    settings = config.identity() | {"epochs": config.epochs, "encoder": None}
    settings["language_model"] = config.language_model and _short(config.language_model)
    if config.tagger == LINEAR:  # whose settings were tuned, and are few
        named = {name: settings[name] for name in ("task", "method", "tagger", "word_prior")}
        settings = named | vars(chosen_trial(run)) | {"beam_size": config.beam_size}
        data["vocabulary"] = f"{len(LinearTagger.from_arrays(run.best()).offered):,}"
    is_pretrained = bool(config.word_prior) or config.decoder in LANGUAGE_MODELS
    sources = "its training data" + " and of its pretrained parts" * is_pretrained
    given = "features" if run.description.encoder is None else "image"
    instance = '{"b64": "BASE64_OF_THE_FILE"}' if given == "image" else "[[0.1, 0.2, ...]]"
    sections = [
        f"# {title}\n\nTrained by lyn_tf {__version__} with the method "
        f"`{config.method}`. It knows only the subjects and the words of {sources}, and "
        f"repeats the biases in them. Its {kind} can be wrong, however high their scores.",
        *filter(None, [what_auto_picked(run.description.config)]),
        *([_confidences(run)] if config.tagger == LINEAR else []),
        "## Data\n\n" + _block(f"{name}: {value}" for name, value in data.items()),
        "## What it holds of the data",
        _contents(run),
        "## Scores",
        *(scored or ["It has not been evaluated with these settings of decoding."]),
        "## How to call it\n\nB is the batch. An input that is refused gets empty results, "
        "and `problem` says why.",
        _block(
            f"{name}({_specs(function.structured_input_signature[0])}) -> "
            f"{_specs(function.structured_outputs)}"
            for name, function in signatures.items()
        ),
        "Behind `lyn serve` or TF Serving, with the name of the folder above in place of `model`:",
        _block(
            [
                f"""curl -d '{{"instances": [{{"{given}": {instance}}}]}}' """
                "localhost:8501/v1/models/model:predict"
            ]
        ),
        "## Settings\n\n"
        + textwrap.indent(
            textwrap.fill(
                ", ".join(f"{k}={v!r}" for k, v in settings.items() if v is not None), 92
            ),
            "    ",
        ),
    ]
    return "\n\n".join(sections) + "\n"


def _contents(run: Run) -> str:
    known = "its tags" if run.task.is_tagging else "the words that it learned, also rare ones"
    weights = f"It holds {known}, and weights that were fitted to the data and may reflect it."
    if not run.config.consults_examples:
        return f"{weights} It holds no image's own vector or labels."
    if not run.withholds_examples:
        labels = "" if run.config.tagger == LINEAR else f" and {run.task.kind}"
        return f"{weights} **It also holds the vectors{labels} of single images of the data.**"
    phrases = "" if run.task.is_tagging else ", with short phrases that several share"
    return (
        f"{weights} In place of single images, it holds the centres of groups of at least "
        f"{FEWEST_IN_A_CENTRE}{phrases}. So its answers can differ from the run's, and the scores "
        "are its own."
    )


def _confidences(run: Run) -> str:
    scale = LinearTagger.from_arrays(run.best()).scale.source
    return f"A confidence is the probability that the tag is true of the image. {scale}"


def _short(name: str) -> str:
    """A folder's place on this machine is nobody else's business."""
    return Path(name).name if Path(name).is_absolute() else name


def _scores(split: str, metrics: dict[str, Any]) -> str:
    values = {key: value for key, value in metrics.items() if isinstance(value, int | float)}
    title = f"On the {values.pop('images'):,} images of the {split.removesuffix('-export')} split:"
    return f"{title}\n\n{_block(format_scores(values, {}).splitlines())}"


def _block(lines: Any) -> str:
    """Indented, so that users' text is never read as Markdown."""
    return "\n".join(f"    {printable(line)}" for line in lines)


def _specs(parts: Any) -> str:
    def one(name: str, part: tf.Tensor) -> str:
        axes = ["B", *("?" if size is None else str(size) for size in part.shape[1:])]
        return f"{name}: {part.dtype.name}[{', '.join(axes)}]"

    named = parts.items() if isinstance(parts, dict) else ((part.name, part) for part in parts)
    return ", ".join(one(name, part) for name, part in named)
