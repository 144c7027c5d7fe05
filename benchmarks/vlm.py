"""The rows of the vision-language decoder, against Transformers with the same model."""

from argparse import Namespace
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks.inputs import flickr8k, stacked_labels
from benchmarks.timing import Row, Skip, compared, in_pytorch, interleaved
from lyn_tf import NeighborGroups, NeighborTransfer, Objective
from lyn_tf.captions import captioner
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.captions.vlm.decoder import RANK
from lyn_tf.data.text import END
from lyn_tf.pretrained import encoding, smolvlm
from lyn_tf.pretrained.hub import model_file
from lyn_tf.pretrained.pixels import decode
from lyn_tf.pretrained.regions import tokens_in
from lyn_tf.runs import Run
from lyn_tf.transfer.optimizers import optimizers

BATCHES, OUR_PICTURES, THEIR_PICTURES = 2, 20, 1  # 20 fill a batch of `lyn predict`


def vlm_caption(options: Namespace, scratch: Path) -> list[Row]:
    run = _run(options).with_settings(decoding="beam", beam_size=1)
    return [_writing(options, scratch, run, "caption", (1, 1))]


def vlm_list(options: Namespace, scratch: Path) -> list[Row]:
    """A batch would not help Transformers, which reads the prompt again for every caption."""
    return [_writing(options, scratch, _run(options), "write", (OUR_PICTURES, THEIR_PICTURES))]


def vlm_step(options: Namespace, scratch: Path) -> list[Row]:
    run = _run(options)
    config, system = run.config, captioner.load(run)
    examples = flickr8k(options, "val")[: config.batch_size * BATCHES]
    features = encoding.encode(run, _source(run.path), examples).features
    labels = [system.text.labels(example.annotations[:1]) for example in examples]
    groups = NeighborGroups(features, labels, neighbors=0, batch_size=config.batch_size)
    batches = [groups.batch(number) for number in range(BATCHES)]
    model = NeighborTransfer(system.model, groups, Objective())
    model.compile(*optimizers(config, BATCHES))
    train = tf.function(model.train_step, [groups.signature()])

    reader, shape = system.model.reader, smolvlm.SmolVlm.of(config).tokens_shape
    published = np.array([0] * (len(system.text) - len(reader.pairs.published)))
    published = np.append(published, reader.pairs.published)
    published[END] = reader.language.tokenize(smolvlm.END_OF_ANSWER)[0]
    work = stacked_labels(batches)
    work["labels"] = published[work["labels"]]
    work["seen"] = np.stack([tokens_in(batch["regions"], shape) for batch in batches])

    def ours() -> None:
        for batch in batches:
            float(train(batch)["loss"])

    how, times = _timed(options, scratch, run, system, "tune", work, ours)
    cells = compared(*times, " s", (1 / BATCHES,) * 2)
    return [["The vlm decoder: a training step", how, *cells, f"{config.batch_size} captions"]]


def _writing(
    options: Namespace, scratch: Path, run: Run, kind: str, counts: tuple[int, int]
) -> Row:
    """From pictures to text. Their captions all have the mean length of ours."""
    examples, system = flickr8k(options, "val")[: counts[0]], captioner.load(run)
    source = encoding.as_trained(run, _source(run.path))

    def ours() -> list[str]:
        found = system.predict(source.fresh(examples, source.key.precision).features)
        return [caption for each in found for caption in each.captions]

    length = round(np.mean([len(label) for label in system.text.labels(ours())]))
    size = smolvlm.SmolVlm.of(run.config).config["vision_config"]["image_size"]
    pixels = [decode(example.read(), size, smolvlm.RESIZING) for example in examples[: counts[1]]]
    work = {"pixels": np.stack(pixels).transpose(0, 3, 1, 2) / 127.5 - 1, "lengths": [length]}
    name = "one caption"
    if kind == "write":
        sizes = {"beams": system.search.search.size, "samples": system.search.samples.size}
        work, name = work | sizes | {"lengths": [length] * 2}, f"a list of {system.search.size}"
    how, times = _timed(options, scratch, run, system, kind, work, ours)
    cells = compared(*times, " s", (1 / counts[0], 1 / counts[1]))
    return [
        f"The vlm decoder: {name}",
        how,
        *cells,
        f"{counts[0]} at once; {length} tokens a caption",
    ]


def _timed(
    options: Namespace,
    scratch: Path,
    run: Run,
    system: CaptionPredictor,
    kind: str,
    work: dict,
    ours: Callable[[], object],
) -> tuple[str, list[list[float]]]:
    model, path = smolvlm.SmolVlm.of(run.config), scratch / "workload.npz"
    text = smolvlm.BEFORE_PICTURE + "<image>" * model.tokens_shape[0] + smolvlm.AFTER_PICTURE
    prompt = system.model.reader.language.tokenize(text.format(request=run.task.request))
    np.savez(path, prompt=[prompt], rank=RANK, **work)
    folder = model_file(model.name, "model.safetensors", model.revision).parent
    side = in_pytorch(options.torch_python, kind, path, folder, script="pytorch_vlm.py")
    with side as (theirs, how):
        ours()
        return f"Transformers ({how})", interleaved([ours, theirs], min(3, options.repeats))


@cache
def _source(run: Path) -> encoding.EncoderSource:
    return encoding.source_of(Run(run))


def _run(options: Namespace) -> Run:
    if not Run(options.vlm_run).exists():
        raise Skip("give --vlm-run")
    return Run(options.vlm_run)


ROWS = (vlm_caption, vlm_list, vlm_step)
