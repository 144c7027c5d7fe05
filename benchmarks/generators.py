"""Midge against its rivals: CIDEr and fluency with paired intervals, and the time for an image.

    lyn run pipelines/generators.toml --data-root FOLDER
    python -m benchmarks.generators FOLDER runs/flickr8k-{midge,babytalk,yang,shuffled,unc}*

FOLDER holds `flickr8k/`, Midge's detections in `midge/detections/`, and
`annotations/pascal50S.mat`. The first run is the one from which the others are subtracted.
"""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from lyn_tf.baselines.grammar.scene import Scene
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data.sources import read
from lyn_tf.data.tasks import CAPTIONS
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics import score_lists
from lyn_tf.evaluation.metrics.significance import Sample, interval, paired_test
from lyn_tf.runs import Run
from lyn_tf.runs.registry import METHODS

TEST_IMAGES, MOST_JUDGED = 400, 200  # the first by name; of those, the ones judged for fluency
OPENING = "This is a picture of"


def main(root: Path, paths: Sequence[str]) -> None:
    import_tensorflow()
    from lyn_tf.baselines.grammar import generation
    from lyn_tf.methods import method_module
    from lyn_tf.pretrained import encoding

    runs = {run.config.method: run for run in map(Run, paths)}
    grammars = {name: run for name, run in runs.items() if METHODS[name].generator}
    pascal = read(root / "annotations" / "pascal50S.mat", need_images=False).examples
    best, times = {}, []
    for name, run in grammars.items():
        given = generation.load(run.with_settings(detections=str(root / "midge" / "detections")))
        examples = [example for example in pascal if given.found.scene_of(example).objects]
        best[name] = [each.captions[0] for each in given.predict_named(examples)]
        times.append([name, "PASCAL", *milliseconds(given, given.found.scenes.values())])
    references = {example.name: example.annotations for example in examples}
    print(f"PASCAL, {len(references):,} images\n{table(best, references)}\n", flush=True)

    first, pictures = Run(paths[0]), read(root / "flickr8k").split("test")[:TEST_IMAGES]
    features, best = encoding.encode(first, encoding.source_of(first), pictures).features, {}
    for name, run in runs.items():
        predictor = method_module(run.config).load(run)
        best[name] = [each.captions[0] for each in predictor.predict(features)]
        if name in grammars:
            times.append([name, "Flickr8k", *milliseconds(predictor, predictor.scenes(features))])
    references = {example.name: example.annotations for example in pictures}
    print(f"Flickr8k, {len(references):,} images\n{table(best, references)}\n")
    print(tabulate(times, ["Milliseconds a list", "", "mean", "most"], "github", floatfmt=".1f"))


def table(best: dict[str, list[str]], references: Mapping[str, Sequence[str]]) -> str:
    """CIDEr punishes BabyTalk's length, so its two parts are also scored by themselves."""
    from lyn_tf.evaluation.judges import LANGUAGE_JUDGES, fluency

    for name, texts in list(best.items()):
        if all(text.startswith(OPENING) for text in texts):
            parts = [text.partition(". ") for text in texts]
            best[f"{name}, its list alone"] = [first for first, _, _ in parts]
            best[f"{name}, without its list"] = [rest or first for first, _, rest in parts]
    people = [own[0] for own in references.values()][:MOST_JUDGED]
    unique = sorted(
        {*people, *(text for own in best.values() for text in own[:MOST_JUDGED])},
        key=lambda text: (len(text), text),
    )
    fluencies = dict(zip(unique, fluency(unique, LANGUAGE_JUDGES[0]), strict=True))
    rows, firsts = [], dict[str, Sample]()
    for name, texts in best.items():
        lists = {image: [text] for image, text in zip(references, texts, strict=True)}
        scores = score_lists(CAPTIONS, lists, references, ["bleu_1", "cider"])
        columns = {
            "cider": [scores.per_image[image]["cider"] for image in references],
            "fluency": [fluencies[text] for text in texts[:MOST_JUDGED]],
        }
        length = np.mean([len(tokenize(text)) for text in texts])
        rows.append([name, f"{length:.1f}", f"{scores.values['bleu_1']:.3f}"])
        for key, values in columns.items():
            sample = Sample.of_means(np.array([values], float))
            gap = paired_test(firsts.setdefault(key, sample), sample)
            rows[-1] += [_shown(interval(sample)), _shown(gap) * (firsts[key] is not sample)]
    headers = ["", "Words", "BLEU-1", "CIDEr", "The first's lead", "Fluency", "The first's lead"]
    theirs = np.mean([fluencies[text] for text in people])
    text = tabulate(rows, headers, "github", disable_numparse=True)
    return f"{text}\nThe fluency of each image's first reference is {theirs:.3f}."


def milliseconds(predictor: Any, scenes: Iterable[Scene]) -> tuple[float, float]:
    """The mean and the greatest processor time from a scene to its whole list."""
    from lyn_tf.baselines.grammar.generation import captions_of

    times = []
    for scene in scenes:
        start = time.thread_time()
        captions_of(predictor.generator, scene, predictor.count)
        times.append(1000 * (time.thread_time() - start))
    return float(np.mean(times)), max(times)


def _shown(estimate: Sequence[Any]) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(*estimate)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
