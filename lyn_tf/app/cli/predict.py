"""`lyn predict`."""

import argparse
import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from lyn_tf.app.api import load
from lyn_tf.app.cli.flags import add_settings, check_at_least, given
from lyn_tf.app.cli.prediction_table import PredictionTable, check_table
from lyn_tf.app.model import AT_ONCE, each_prediction, tell_if_fewer
from lyn_tf.baselines.grammar.detection_files import Detections
from lyn_tf.collection.collection import Collection
from lyn_tf.collection.fingerprints import identified
from lyn_tf.core.console import printable, progress, say
from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.data import Example, Skipped
from lyn_tf.data.features import read_features
from lyn_tf.data.images import UNREAD_SUFFIXES, find_images, unread_note, walk
from lyn_tf.data.sources import read
from lyn_tf.data.tasks import CAPTIONS, TAGS
from lyn_tf.methods.prediction import NO_CONFIDENCES, Prediction
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection
from lyn_tf.runs.config import DECODING, HARDWARE, OF_DETECTIONS, Config, names_in
from lyn_tf.runs.overrides import READING

FEATURE_SUFFIXES = (".npy", ".npz", ".tsv")
TOP, MOST_TAGS, TAGGED_AT_ONCE = 5, 100, 512
_OVERRIDES = (*names_in(DECODING, HARDWARE), *OF_DETECTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN_OR_EXPORT")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="IMAGE_OR_DIR",
        help="Images, folders or feature files. [with --detections, all of its images]",
    )
    parser.add_argument("--top", type=int, metavar="K", help=f"Results an image. [{TOP}]")
    parser.add_argument(
        "--min-confidence",
        type=float,
        metavar="P",
        help="Give all the labels of at least this confidence, from 0 to 1, and no others.",
    )
    parser.add_argument(
        "--unlabelled", action="store_true", help="The run's images that have no annotation."
    )
    parser.add_argument(
        "--new-only",
        action="store_true",
        help="Leave out what the data already says of an image. With no images named, all of its.",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="Print one JSON object an image.")
    output.add_argument(
        "--csv", metavar="FILE", help="Write a table for a spreadsheet. Run it again to resume."
    )
    add_settings(parser, Config, only=("data", *READING, "collection", *_OVERRIDES))


def run(arguments: argparse.Namespace) -> None:
    settings = given(arguments, Config)
    overrides = {name: settings[name] for name in settings.keys() & _OVERRIDES}
    examples = [example for path in arguments.inputs for example in _examples(path)]
    collection = None
    if arguments.unlabelled or arguments.new_only:
        examples, collection = _with_the_data(arguments, settings, examples)
    elif not examples and "detections" in settings:
        found = Detections(Path(settings["detections"]), encoding=settings.get("encoding"))
        examples = [Example(name, "", ()) for name in found.scenes]
    if not examples:
        raise LynError("nothing to predict for: name images or folders, or give --unlabelled")
    if arguments.csv:
        check_table(Path(arguments.csv))
    least, trained = arguments.min_confidence, Run(arguments.model)
    if least is not None and not 0 <= least <= 1:
        raise LynError(f"--min-confidence takes a number from 0 to 1, such as 0.8, not {least:g}")
    top = TOP if arguments.top is None and least is None else arguments.top
    check_at_least("--top", top, 1)
    if least is not None and trained.exists() and not trained.config.gives_confidences:
        raise LynError(f"{arguments.model}: {NO_CONFIDENCES}")
    if "detections" in settings and "encoding" in settings:
        overrides["encoding"] = settings["encoding"]
    tagging, table = None, None
    if tags := trained.exists() and trained.task.is_tagging:
        from lyn_tf.app.cli.tagging import Tagging

        reading = {name: value for name, value in settings.items() if name not in overrides}
        tagging = Tagging(
            trained.with_settings(**reading), examples, collection, arguments.new_only
        )
        overrides.setdefault("beam_size", min((top or MOST_TAGS) + tagging.most_hidden, 1000))
    model = tagging.model(overrides) if tagging else load(arguments.model, **overrides)
    if arguments.csv:
        asked = [model._backend.digest, top, *([] if least is None else [least])]
        asked += tagging.stamp if tagging else []
        if trained.exists() and (config := trained.with_settings(**overrides).config).detections:
            asked.append(_scenes_digest(config))
        table = PredictionTable(Path(arguments.csv), examples, asked)
    done, skipped = (table.done, table.skipped) if table else (0, [])

    at_once = TAGGED_AT_ONCE if tags and len(examples) > 10 * TAGGED_AT_ONCE else AT_ONCE
    kind, most, results = "", 0, each_prediction(model, examples[done:], None, at_once)
    confident, cut = False, 0
    with progress("Predicting", len(examples), done, shown=bool(table)) as advance:
        for number, (example, result) in enumerate(
            zip(examples[done:], results, strict=True), done + 1
        ):
            advance(1)
            if isinstance(result, Skipped):
                skipped.append(result)
            else:
                kind, most = result.kind, max(most, len(result.labels))
                confident = bool(result.confidences)
                if least is not None:
                    result = result.above(least)
                    cut += len(result.labels) == most and kind == TAGS.kind
                hidden = tagging.hidden(number - 1, result) if tagging else example.absent
                result = result.without((*example.annotations, *hidden)).first(top)
                if table:
                    table.add(example.name, result, confident=confident)
                else:
                    _print(example.name, result, as_json=arguments.json, confident=confident)
            if table and number % at_once == 0:
                table.save(number)
    if len(skipped) == len(examples):
        raise LynError(f"{skipped[0].place}: {skipped[0].reason}; give another image")
    for entry in skipped:
        say(f"Skipped {entry.place}: {entry.reason}.")
    if kind:
        tell_if_fewer(arguments.top, most, kind)
    if cut and not top and not (tagging and most == tagging.count):
        say(
            f"{cut:,} images may have more such tags than the {most:,} that this model gives: "
            "use or export its run with a larger --beam-size."
        )
    if table:
        table.finish()
        say(f"Wrote {table.kind} for {len(examples) - len(skipped):,} images to {arguments.csv}.")


def _scenes_digest(config: Config) -> str:
    """A table that was begun with other detections must not be resumed."""
    found = Detections(Path(str(config.detections)), config.detection_threshold, config.encoding)
    return hashlib.sha256(ascii(found.scenes).encode()).hexdigest()


def _print(name: str, result: Prediction, *, as_json: bool, confident: bool) -> None:
    if as_json:
        confidences = {"confidences": result.confidences} if confident else {}
        print(json.dumps({"image": name} | result.to_json() | confidences))
        return
    print(printable(name))
    for place, (text, score) in enumerate(zip(result.labels, result.scores, strict=True)):
        sure = f"  ({int(100 * result.confidences[place])}% sure)" if confident else ""
        print(f"{score:8.2f}  {printable(text)}{sure}")


def _with_the_data(
    arguments: argparse.Namespace, settings: dict[str, Any], named: list[Example]
) -> tuple[list[Example], Collection | None]:
    """Adds the images that the flags ask for. With --new-only, each has its annotations."""
    if Run(arguments.model).exists() or "data" not in settings:
        run = Run(arguments.model).with_settings(**settings)
        collection = open_collection(run)
        config, dataset = run.config, collection.dataset
    else:  # an export does not know its data
        config = Config(task=(TAGS if arguments.new_only else CAPTIONS).name, **settings)
        dataset, collection = read(config.data, config), None
    if arguments.new_only and not named and not arguments.unlabelled:
        return [*dataset.examples, *dataset.unlabelled], collection
    if arguments.new_only and named:
        told = (e for e in (*dataset.unlabelled, *dataset.examples) if e.annotations or e.absent)
        cache = cache_folder(config.cache_dir)
        said = {key: e for e in identified(list(told), cache) for key in _keys(e)}
        named = [
            dataclasses.replace(e, annotations=known.annotations, absent=known.absent)
            for e in identified(named, cache)
            for known in [next((said[key] for key in _keys(e) if key in said), e)]
        ]
    if arguments.unlabelled and not named and not dataset.unlabelled:
        raise LynError(f"every image of {arguments.model} has an annotation: name other images")
    return named + list(dataset.unlabelled if arguments.unlabelled else ()), collection


def _keys(example: Example) -> list[str]:
    return [example.name] if example.features else example.hashes


def _examples(name: str) -> list[Example]:
    path = Path(name)
    if path.is_dir():
        if unread := list(walk(path, UNREAD_SUFFIXES)):
            say(unread_note(unread))
        if not (images := find_images(path)):
            raise LynError(f"{name} holds no images: give a folder of JPEG, PNG or similar files")
        return [Example(str(image), "", (), image) for image in images]
    if not path.exists():
        raise LynError(f"{name}: no such file or folder; check the path")
    if path.suffix.lower() in FEATURE_SUFFIXES:
        return [Example(key, "", (), features=rows) for key, rows in read_features(path).items()]
    return [Example(name, "", (), path)]
