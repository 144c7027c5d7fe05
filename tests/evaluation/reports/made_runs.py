"""Run folders written by hand, on the built-in scenes."""

import json
import random

from lyn_tf.core.files import write_json, write_json_lines
from lyn_tf.data import scenes
from lyn_tf.data.text import Vocabulary
from lyn_tf.evaluation.metrics import score_captions
from lyn_tf.evaluation.metrics.tags import score_tags
from lyn_tf.runs import Description, Run
from lyn_tf.runs.config import Config

SCENES = scenes.dataset()
TRAIN = SCENES.split("train")[:30]
HOSTILE = (
    '=1+1 <img src=x onerror="window.hit=1"><script>window.hit=1</script> \\input{x} $a_b$ | [l](u)'
)


def scene_references(count=40):
    return {example.name: list(example.annotations) for example in SCENES.split("test")[:count]}


def guesses(skill, seed=0, count=40, length=3):
    """Lists that describe the right scene with a chance of `skill`."""
    rng = random.Random(f"{skill} {seed}")
    lists = {}
    for name in scene_references(count):
        seen = name if rng.random() < skill else str(rng.random())
        lists[name] = rng.sample(scenes.scene(seen).captions(), length)
    return lists


def write_run(
    path, lists, references=None, *, split="test", about=(), words="a b", losses=None, **settings
):
    """`losses` are each image's (nll, tokens). The method lyn also gets neighbors."""
    references = references or scene_references(len(lists))
    config, run = Config(**{"method": "lyn"} | settings), Run(path)
    encoder = {"name": "builtin", "weights": "none", "size": 64, "precision": "float32"}
    run.describe(Description(config, encoder, 8, "trained"), Vocabulary.build([words], 1))
    training = [{"image": each.name, "annotations": each.annotations} for each in TRAIN]
    write_json_lines(path / "training.jsonl", training)

    if config.task == "tags":
        key, scores = "tags", score_tags(lists, references)
    else:
        key, scores = "captions", score_captions(lists, references, ["cider", "oracle_cider"])
    for name, (nll, tokens) in zip(lists, losses or (), strict=False):
        scores.per_image[name] |= {"nll": nll, "tokens": tokens}
    folder = run.evaluation(split)
    for file, texts in (("lists", lists), ("references", references)):
        write_json_lines(folder / f"{file}.jsonl", ({"image": n, key: texts[n]} for n in lists))
    write_json_lines(
        folder / "per_image.jsonl", ({"image": n} | each for n, each in scores.per_image.items())
    )
    write_json(folder / "metrics.json", scores.values)
    write_json(folder / "results.json", [{"image_id": n} for n in range(len(lists))])
    if config.method == "lyn":
        write_json_lines(folder / "neighbors.jsonl", map(_neighbors, range(len(lists)), lists))
    write_json(folder / "about.json", {"version": 1, "data": "pictures"} | dict(about))
    return path


def write_human(path, seed=0, count=40):
    references = scene_references(count)
    lists = {name: [texts.pop(seed)] for name, texts in references.items()}
    return write_run(path, lists, references, about={"held_out": True}, method="human", seed=seed)


def write_hostile(folder):
    """A run and a results file in which every name and text tries to be more than text."""
    names = [f'=<b onclick="x">{number}&.png' for number in range(3)]
    (folder / "data").mkdir()
    for name in names:
        (folder / "data" / name).write_bytes(scenes.scene(name).draw())
    references = {name: [HOSTILE, f"picture {n}"] for n, name in enumerate(names)}
    records = [{"image": n, "captions": texts, "split": "test"} for n, texts in references.items()]
    write_json_lines(folder / "data" / "captions.jsonl", records)
    lists = {name: [HOSTILE, HOSTILE] for name in names}
    data = str(folder / "data" / "captions.jsonl")
    run = write_run(folder / "run", lists, references, data=data)
    near = {"image": names[0], "similarity": 1, "annotation": HOSTILE, "words": [[HOSTILE, 1]]}
    write_json_lines(
        run / "eval/test/neighbors.jsonl",
        ({"image": name, "overlap": 0.5, "neighbors": [near]} for name in names),
    )
    file = folder / f"{HOSTILE.replace('/', '')}.json"
    file.write_text(json.dumps([{"image_id": name, "caption": f"{HOSTILE} 2"} for name in names]))
    return run, file


def _neighbors(number, name):
    near = [
        {
            "image": each.name,
            "similarity": 0.9,
            "annotation": each.annotations[0],
            "words": [
                [word, 0.1 if len(word) < 3 else 0.8] for word in each.annotations[0].split()
            ],
        }
        for each in TRAIN[number % 20 :][:4]
    ]
    return {"image": name, "overlap": 1 - number / 1000, "neighbors": near}
