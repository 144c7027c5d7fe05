"""The rows of the pretrained decoder, against Transformers with the same language model."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks.inputs import flickr8k, stacked_labels
from benchmarks.timing import Row, Skip, compared, in_pytorch, interleaved
from lyn_tf import NeighborGroups, NeighborTransfer, Objective
from lyn_tf.captions import captioner
from lyn_tf.captions.decoding.hypotheses import Hypotheses
from lyn_tf.captions.pretrained.decoder import ADAPTER_UNITS, PretrainedDecoder
from lyn_tf.data.text import END
from lyn_tf.methods.graph import image_batch, tensors
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.hub import model_file
from lyn_tf.runs import Run
from lyn_tf.transfer.optimizers import optimizers

BATCHES, OUR_IMAGES, THEIR_IMAGES = 3, 32, 4


def pretrained_step(options: Namespace, scratch: Path) -> list[Row]:
    run = _run(options)
    config, decoder = run.config, captioner.load(run).model
    images = config.batch_size * BATCHES
    vectors = np.array(run.training_vectors()[:images])
    examples = run.training_examples[:images]
    labels = [[[*run.vocabulary.encode(example.annotations[0]), END]] for example in examples]
    groups = NeighborGroups(vectors, labels, neighbors=0, batch_size=config.batch_size)
    batches = [groups.batch(number) for number in range(BATCHES)]
    model = NeighborTransfer(decoder, groups, Objective(smoothing=config.smoothing))
    model.compile(*optimizers(config, BATCHES))
    train = tf.function(model.train_step, [groups.signature()])

    def ours() -> None:
        for batch in batches:
            float(train(batch)["loss"])

    path, prompts = scratch / "workload.npz", _prompts(decoder, vectors[: config.batch_size])
    np.savez(path, prompts=prompts, units=ADAPTER_UNITS, **stacked_labels(batches))
    with in_pytorch(options.torch_python, "adapt", path, _folder(run)) as (theirs, how):
        ours()
        times = interleaved([ours, theirs], options.repeats)
    cells = compared(*times, " s", (1 / BATCHES,) * 2)
    note = f"{config.batch_size} captions, each after a prompt of {prompts.shape[1]} tokens"
    return [["The pretrained decoder: a training step", f"Transformers ({how})", *cells, note]]


def pretrained_list(options: Namespace, scratch: Path) -> list[Row]:
    """Their captions all have the mean length of ours, so that none waits for a longer one."""
    run = _run(options)
    examples = flickr8k(options, "val")[:OUR_IMAGES]
    features, system = (
        encoding.encode(run, encoding.source_of(run), examples).features,
        captioner.load(run),
    )
    images, mbr = tensors(features, range(THEIR_IMAGES)), system.search

    @tf.function(autograph=False)
    def draw() -> tuple[Hypotheses, Hypotheses]:
        step, state = system.model.stepper(image_batch(images))
        return mbr.search(step, state, images[0]), mbr.samples.draw(step, state, THEIR_IMAGES)

    lengths = [round(np.count_nonzero(each.tokens, 2).mean()) for each in draw()]
    path, sizes = scratch / "workload.npz", {"beams": mbr.size, "samples": mbr.samples.size}
    prompts = _prompts(system.model, images[0])
    np.savez(path, prompts=prompts, units=ADAPTER_UNITS, lengths=lengths, **sizes)
    with in_pytorch(options.torch_python, "generate", path, _folder(run)) as (theirs, how):
        system.predict(features.take([0]))
        times = interleaved([lambda: system.predict(features), theirs], min(3, options.repeats))
    cells = compared(*times, " ms", (1000 / OUR_IMAGES, 1000 / THEIR_IMAGES))
    note = " and ".join(
        f"{n} {kind} of {t} tokens" for (kind, n), t in zip(sizes.items(), lengths, strict=True)
    )
    work = f"The pretrained decoder: a list of {mbr.size}"
    return [[work, f"Transformers ({how})", *cells, note]]


def _prompts(decoder: PretrainedDecoder, vectors: np.ndarray) -> np.ndarray:
    return decoder.prompt.tokens(vectors, decoder.word_prior.z(vectors)).numpy()


def _folder(run: Run) -> Path:
    return model_file(run.config.language_model, "model.safetensors").parent


def _run(options: Namespace) -> Run:
    if not Run(options.pretrained_run).exists():
        raise Skip("give --pretrained-run")
    return Run(options.pretrained_run)


ROWS = (pretrained_step, pretrained_list)
