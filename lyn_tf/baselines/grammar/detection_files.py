"""Reads `--detections`: COCO's results format, and the YAML files that Midge was run on."""

import math
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from scipy.special import expit

from lyn_tf.baselines.grammar.ordering.words import normalized
from lyn_tf.baselines.grammar.scene import SUITED, Box, Detection, Scene, relations_of
from lyn_tf.core.errors import LynError
from lyn_tf.core.textfiles import parse_json, read_text
from lyn_tf.data import Example
from lyn_tf.data.images import stem_of
from lyn_tf.evaluation.metrics.matching import ImageNames
from lyn_tf.evaluation.metrics.results import Result

SUFFIXES = (".json", ".txt", ".yaml", ".yml")
MOST_OBJECTS, MOST_LETTERS = 12, 100
COCO_THRESHOLD = 0.5  # detectors write a hundred boxes an image, nearly all of them wrong
# COCO's categories by their ids, from 1. It leaves some ids out.
_COCO = """person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,
stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,backpack,
umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,
skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,knife,spoon,bowl,banana,apple,
sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,,dining table,
,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,,book,
clock,vase,scissors,teddy bear,hair drier,toothbrush"""
COCO_CATEGORIES = {
    str(n): name.strip() for n, name in enumerate(_COCO.split(","), 1) if name.strip()
}
_SHAPE = (
    'give [{"image_id": 1, "category_id": 18, "bbox": [0, 0, 9, 9], "score": 0.9}], '
    "or Midge's YAML"
)
_LABELS = ("label", "category_name", "category", "name")

Record = dict[str, Any]


class Detections:
    """The scenes of a file or of a folder of files, by the names that they give their images."""

    def __init__(
        self, path: Path, threshold: float | None = None, encoding: str | None = None
    ) -> None:
        files = [path]
        if path.is_dir():
            files = sorted(
                p for p in path.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] != "."
            )
        self._path, self.scenes = path, dict[str, Scene]()
        for file in files:
            for name, scene in _scenes(file, threshold, encoding):
                if self.scenes.setdefault(name, scene) is not scene:
                    raise LynError(f"{file}: an earlier file also has the image {name!r}; keep one")
        if not self.scenes:
            raise LynError(f"{path} holds no detections: {_SHAPE}")
        self._names = ImageNames([Example(name, "", ()) for name in self.scenes])

    def scene_of(self, example: Example) -> Scene:
        """By the image's name, with or without its suffix, or by its number in COCO."""
        stem = stem_of(example.name)
        number = re.sub(r"^COCO_[a-z]+\d{4}_", "", stem.rpartition("/")[2])
        for key in (example.name, stem, *example.aliases, number):
            if name := self._names.find(Result(key, (), str(self._path))):
                return self.scenes[name]
        return Scene(())


def _scenes(
    path: Path, threshold: float | None, encoding: str | None
) -> Iterator[tuple[str, Scene]]:
    text = read_text(path, encoding)
    is_coco = text.lstrip().startswith(("[", "{"))
    document = parse_json(text, str(path)) if is_coco else _parse_yaml(text, path)
    files, categories = {}, COCO_CATEGORIES
    if is_coco and isinstance(document, dict):
        whole = _record(document, str(path))
        files = _by_id(whole.get("images", []), "file_name", f"{path}, images")
        categories = (
            _by_id(whole.get("categories", []), "name", f"{path}, categories") or categories
        )
        document = whole.get("annotations", document)
    images = defaultdict(list)
    for record, place in _records(document or [], str(path)):
        if is_coco:
            name = _text(_field(record, place, "image_id", "file_name", "image"), place)
        else:
            name = re.sub(
                r"(?i)\.(txt|ya?ml)$", "", _text(record.get("post_id") or path.name, place)
            )
        images[files.get(name, name)].append((record, place))
    for name, records in images.items():
        objects = [
            _object(*each, number, categories, is_coco) for number, each in enumerate(records, 1)
        ]
        if len({each.id for each in objects}) < len(objects):
            raise LynError(f"{path}: two objects of {name!r} have one id; give each its own")
        given = {pair: word for each in records for pair, word in _relations(*each, objects)}
        least = (COCO_THRESHOLD if is_coco else -math.inf) if threshold is None else threshold
        ranked = sorted(
            (each for each in objects if each.score >= least), key=lambda each: -each.score
        )
        kept = tuple(ranked[:MOST_OBJECTS])
        yield name, Scene(kept, relations_of(kept) | given)


def _parse_yaml(text: str, path: Path) -> Any:
    """Every value stays text, so that the id `2+3` and the score `3e-06` need no quotes."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", "it cannot be parsed")
        raise LynError(f"{place}: neither JSON nor valid YAML ({problem}); mend it there") from None


def _object(
    record: Record, place: str, number: int, categories: Mapping[str, str], is_coco: bool
) -> Detection:
    named = _text(_field(record, place, *_LABELS, "category_id"), place)
    if (label := categories.get(named) if named.isdecimal() else named) is None:
        raise LynError(
            f"{place}: no category has the id {named!r}; use COCO's ids, from 1 to 90, "
            'or give each record a "label"'
        )
    score = _number(_field(record, place, "score"), "score", place)
    if is_coco and not 0 <= score <= 1:
        raise LynError(f"{place}: the score is {score:g}; give a number from 0 to 1")
    own = _text(record.get("id", number), place)
    box = _box(_field(record, place, "bbox"), place)
    attributes = []
    for word, value in _record(record.get("attrs") or {}, f"{place}, attrs").items():
        if not 0 <= (share := _number(value, word, place)) <= 1:
            raise LynError(f"{place}: {word!r} scores {share:g}; give a number from 0 to 1")
        attributes.append(Detection(own, _label(word, place), share, share, box))
    probability = max(score if is_coco else float(expit(score)), 1e-9)
    return Detection(own, _label(label, place), score, probability, box, tuple(attributes))


def _relations(
    record: Record, place: str, objects: list[Detection]
) -> Iterator[tuple[tuple[str, str], str]]:
    for key, value in _record(record.get("preps") or {}, f"{place}, preps").items():
        first, _, second = map(str.strip, key.partition(","))
        word = _text(value, place).lower()
        if word not in SUITED or not {first, second} <= {each.id for each in objects}:
            raise LynError(
                f"{place}: cannot read the relation {reprlib.repr(key)}: {reprlib.repr(word)}; "
                f"give two of this image's ids and one of {', '.join(SUITED)}"
            )
        yield (first, second), word


def _box(value: Any, place: str) -> Box:
    """A merged object of Midge's has its box as text in parentheses."""
    sides = value.strip("()[] ").split(",") if isinstance(value, str) else value
    if isinstance(sides, list) and len(sides) == 4:
        left, top, width, height = (_number(side, "bbox", place) for side in sides)
        if min(width, height) >= 0 and math.isfinite(left + width + top + height):
            return left, top, left + width, top + height
    raise LynError(f"{place}: the bbox is {reprlib.repr(value)}; give [left, top, width, height]")


def _records(value: Any, place: str) -> Iterator[tuple[Record, str]]:
    if not isinstance(value, list):
        raise LynError(f"{place} is not a list of records: {_SHAPE}")
    for number, each in enumerate(value, 1):
        yield _record(each, own := f"{place}, record {number}"), own


def _record(value: Any, place: str) -> Record:
    if not isinstance(value, dict):
        raise LynError(f"{place}: {reprlib.repr(value)} has no names and values; {_SHAPE}")
    return {key.strip().lower(): each for key, each in value.items()}


def _by_id(table: Any, key: str, place: str) -> dict[str, str]:
    return {
        _text(_field(record, own, "id"), own): _text(_field(record, own, key, "id"), own)
        for record, own in _records(table, place)
    }


def _field(record: Record, place: str, *keys: str) -> Any:
    for key in (key for key in keys if record.get(key) not in (None, "")):
        return record[key]
    raise LynError(f'{place}: the record has no "{keys[0]}"; {_SHAPE}')


def _text(value: Any, place: str) -> str:
    if type(value) is float and value.is_integer():  # as pandas writes a column of numbers
        value = int(value)
    if type(value) not in (str, int):
        raise LynError(
            f"{place}: {reprlib.repr(value)} is no name or id; give text or a whole number"
        )
    return str(value).strip()


def _label(value: Any, place: str) -> str:
    label = " ".join(normalized(_text(value, place)).replace("_", " ").split())
    if not 0 < len(label) <= MOST_LETTERS or re.search(r"[\x00-\x1f\ud800-\udfff]", label):
        raise LynError(
            f"{place}: the label is {reprlib.repr(label)}; give 1 to {MOST_LETTERS} characters, "
            "with no control codes"
        )
    return label


def _number(value: Any, name: str, place: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise LynError(f"{place}: {name} has {reprlib.repr(value)}; give a number such as 0.5")
