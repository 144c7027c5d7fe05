"""`python -m lyn_tf.train`, the same as `lyn train`."""

import sys

from lyn_tf.app.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
