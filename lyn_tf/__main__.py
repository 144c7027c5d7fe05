"""`python -m lyn_tf COMMAND`, the same as `lyn COMMAND`."""

import sys

from lyn_tf.app.cli import main

if __name__ == "__main__":
    sys.exit(main())
