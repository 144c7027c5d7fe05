"""The rows that start from picture files: encoding and serving."""

from argparse import Namespace
from pathlib import Path

from benchmarks.inputs import flickr8k, given_run
from benchmarks.timing import Row, compared, in_pytorch, interleaved, spread
from lyn_tf import export, load
from lyn_tf.tasks import CAPTIONS, TAGS
from lyn_tf.vision.encoders import load_encoder
from lyn_tf.vision.extraction import ImageEncoder


def encode(options: Namespace, scratch: Path) -> list[Row]:
    return [_encode(task.encoder, options, scratch) for task in (CAPTIONS, TAGS)]


def _encode(name: str, options: Namespace, scratch: Path) -> Row:
    examples = flickr8k(options, "test")[:48]
    files = [example.image for example in examples]
    loaded = load_encoder(name, precision=options.compute.precision)
    encoder, size = ImageEncoder(loaded, xla=options.compute.xla_encoder), str(loaded.key.size)

    def ours() -> None:
        list(encoder([example.read for example in examples]))

    with in_pytorch(options.torch_python, "encode", name, size, *files) as (theirs, settings):
        ours()
        times = interleaved([ours, theirs], options.repeats)
    cells = compared(*times, " ms", (1000 / len(files),) * 2)
    return ["Encoding a JPEG file", f"PyTorch ({settings})", *cells, f"{name}, {size} pixels"]


def served(options: Namespace, scratch: Path) -> list[Row]:
    files = iter(example.read() for example in flickr8k(options, "val"))
    model = load(export(given_run(options).path, scratch))
    model.predict([next(files)])
    (times,) = interleaved([lambda: model.predict([next(files)])], 5 * options.repeats)
    figure = spread([1000 * seconds for seconds in times], " ms")
    return [["The export, one image alone", "", figure, "", "", "from JPEG bytes to 20 captions"]]


ROWS = (
    encode,
    served,
)
