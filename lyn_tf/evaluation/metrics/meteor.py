"""METEOR 1.5 (Denkowski and Lavie 2014), by the Java program that pycocoevalcap ships."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE, Popen
from typing import Any

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.evaluation.metrics.java import complaint, java_command, java_environment, program_folder
from lyn_tf.evaluation.metrics.ngrams import Groups, Sentence

PATIENCE_SECONDS = 180.0

# A heap that starts large and one collector thread make its paraphrase table load soonest.
_JAVA_OPTIONS = "-Xms1G -Xmx2G -XX:+UseSerialGC"
# The table is named because the program cannot find it in a folder whose path has a space.
_ARGUMENTS = "-jar meteor-1.5.jar - - -stdio -l en -norm -a data/paraphrase-en.gz"


def meteor(
    candidates: Groups, references: Groups, patience: float = PATIENCE_SECONDS
) -> tuple[float, list[np.ndarray]]:
    """The METEOR of the images' first candidates as one set, and of each candidate alone.

    Raises LynError if Java is missing, fails, or takes `patience` seconds longer than it should.
    """
    # An image's references, then its candidate. Each distinct request is made once.
    places: dict[tuple[str, str], int] = {}
    rows = []
    for sentences, truths in zip(candidates, references, strict=True):
        against = " ||| ".join(map(_line, truths))
        rows.append([places.setdefault((against, _line(s)), len(places)) for s in sentences])

    with _started(patience + len(places) * patience / 10_000) as ask:
        requests = "\n".join(f"SCORE ||| {' ||| '.join(pair)}" for pair in places)
        statistics = ask(requests, len(places))
        # EVAL gives the score of each line of statistics, and last that of their sum.
        each, whole = (
            np.array(ask(" ||| ".join(["EVAL", *lines]), len(lines) + 1), float)
            for lines in (statistics, [statistics[row[0]] for row in rows])
        )
    return float(whole[-1]), [each[row] for row in rows]


def _line(sentence: Sentence) -> str:
    """Tokens hold no line break, but one of markup may hold the program's separator."""
    return " ".join(sentence).replace("|||", "| | |")


@contextlib.contextmanager
def _started(seconds: float) -> Iterator[Callable[[str, int], list[str]]]:
    """Gives a function that sends the program some lines, and reads so many of its answer."""
    command = [*java_command("METEOR"), *_JAVA_OPTIONS.split(), *_ARGUMENTS.split()]
    place: Any = {"cwd": program_folder("METEOR"), "env": java_environment()}
    with tempfile.TemporaryFile() as errors:
        try:
            process: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=errors, **place)
        except OSError as error:
            raise LynError(f"METEOR could not start Java ({error}): install Java again") from None
        deadline, watchdog = time.monotonic() + seconds, threading.Timer(seconds, process.kill)

        def send(requests: str) -> None:
            with contextlib.suppress(OSError):  # if the program has ended, its answer says so
                process.stdin.write(requests.encode(errors="replace") + b"\n")
                process.stdin.flush()

        def ask(requests: str, count: int) -> list[str]:
            sender.submit(send, requests)  # so that the program never waits for Python
            lines = []
            while True:
                line = process.stdout.readline().decode(errors="replace").strip()
                if not line[:1].isdigit():
                    break
                lines.append(line)
                if len(lines) == count:
                    return lines
            errors.seek(0)
            late = time.monotonic() >= deadline
            cause = f"no answer in {seconds:.0f} s" if late else line or complaint(errors.read())
            raise LynError(
                f"METEOR's Java program failed ({cause}): "
                "check that `java -version` works and that 2 GB of memory are free"
            )

        sender = ThreadPoolExecutor(1)
        watchdog.start()
        try:
            yield ask
        finally:
            watchdog.cancel()
            process.kill()
            sender.shutdown()
            process.communicate()
