"""Times this project against others, for docs/results.md: `python -m benchmarks --help`.

The two sides of a row run in turn after a warm-up, and a row whose input is missing is skipped.
`--torch-python` needs torch, transformers, peft, pillow, onnx, onnxscript, onnxruntime, openvino,
six and yacs. `benchmarks.whole_job --keep` makes the runs for `--new-run` and `--vlm-run`.
`--released` is a checkout of commit 3736e09, and `--run` one of its runs on 1,000 Flickr8k images
with one caption each.

- Encoding is set against the quickest of PyTorch, ONNX Runtime and OpenVINO. 8-bit products gain
  little on a processor without instructions for them, such as Zen 3.
- The peer is `adaatt` of ruotianluo/ImageCaptioning.pytorch at 4c48a33, in PyTorch 2.13 at its
  fastest thread count and our precision. Both sides have 512 units, additive attention, 49 regions
  of 2,048 features and 2,500 words, and no dropout. The peer has three more 512-wide layers a word.
  A step trains on 32 images with 5 captions each. Beam search runs 20 beams for all 16 steps.
- Transformers runs the same frozen language model with adapters of the same size. A step has 16
  captions, and a list takes 20 beams and 30 samples. Only our side also chooses among them.
- Against the vlm decoder, Transformers has the same SmolVLM with PEFT's adapters, and one tile.
  Writing starts from pixels. Only our side also decodes the file, runs SigLIP and chooses a list.
- `lyn serve` gets JPEG files over REST from clients in this process, on the same cores.
- Recall@100 and the exact neighbor search are extrapolated from a sample of their queries.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import Skip
from lyn_tf.core.runtime import choose_compute


def main() -> None:
    compute = choose_compute()  # before anything else imports TensorFlow
    from benchmarks import evaluation, lstm, neighbors, pictures, pretrained, serving, vlm

    subjects = (pictures, lstm, pretrained, vlm, serving, evaluation, neighbors)
    rows = {row.__name__: row for subject in subjects for row in subject.ROWS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("LYN_TEST_DATA", "../shared/data"),
        help="The folder that holds flickr8k/.",
    )
    parser.add_argument(
        "--run", type=Path, default="runs/flickr8k", help="A Flickr8k run of --released."
    )
    parser.add_argument("--new-run", type=Path, help="A run of today's default with the LSTM.")
    parser.add_argument(
        "--pretrained-run",
        type=Path,
        default="runs/few-labels",
        help="A run of the pretrained decoder on 300 Flickr8k images.",
    )
    parser.add_argument("--vlm-run", type=Path, default="runs/vlm", help="One of the vlm decoder.")
    parser.add_argument("--tags-export", type=Path, help="A tagger's export, for `lyn serve`.")
    parser.add_argument("--captions-export", type=Path, help="A captioner's, likewise.")
    parser.add_argument("--peer", type=Path, help="A checkout of ImageCaptioning.pytorch.")
    parser.add_argument("--torch-python", help="A Python with the rivals: see this module.")
    parser.add_argument("--released", type=Path, help="A checkout of this project's first release.")
    options = parser.parse_args(namespace=argparse.Namespace(compute=compute))

    print(f"{options.compute}; {os.cpu_count()} cores\n")
    print("| Work | Against | Ours | Theirs | Ratio | Note |\n|---|---|---|---|---|---|")
    for name in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for cells in rows[name](options, Path(scratch)):
                    print("| " + " | ".join(cells) + " |")
            except Skip as reason:
                print(f"| {name} | | | | | skipped: {reason} |")
        sys.stdout.flush()


main()
