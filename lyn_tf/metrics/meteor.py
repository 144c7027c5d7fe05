"""METEOR 1.5 (Denkowski and Lavie 2014), by the Java program that pycocoevalcap ships."""

import contextlib
import queue
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from lyn_tf.errors import LynError
from lyn_tf.metrics.java import complaint, java_command, java_environment, program_folder
from lyn_tf.metrics.ngrams import Groups, Sentence

PATIENCE_SECONDS = 180.0

# A heap that starts large and one collector thread make its paraphrase table load soonest.
_JAVA_OPTIONS = "-Xms1G -Xmx2G -XX:+UseSerialGC"
# The table is named because the program cannot find it in a folder whose path has a space.
_ARGUMENTS = "-jar meteor-1.5.jar - - -stdio -l en -norm -a data/paraphrase-en.gz"


def meteor(
    candidates: Groups, references: Groups, patience: float = PATIENCE_SECONDS
) -> tuple[float, list[np.ndarray]]:
    """The METEOR of the images' first candidates as one set, and of each candidate alone.

    Raises LynError if Java is missing, fails, or gives no answer for `patience` seconds.
    """
    # An image's references, then its candidate. Each distinct request is made once.
    places: dict[tuple[str, str], int] = {}
    rows = []
    for sentences, truths in zip(candidates, references, strict=True):
        against = " ||| ".join(map(_line, truths))
        rows.append([places.setdefault((against, _line(s)), len(places)) for s in sentences])

    with _started(patience) as program:
        requests = (f"SCORE ||| {against} ||| {candidate}" for against, candidate in places)
        statistics = program.ask(requests, len(places))
        each = program.evaluate(statistics)
        whole = program.evaluate([statistics[row[0]] for row in rows])[-1]
    return float(whole), [each[row] for row in rows]


def _line(sentence: Sentence) -> str:
    """Tokens hold no line break, but one of markup may hold the program's separator."""
    return " ".join(sentence).replace("|||", "| | |")


class _Program:
    """A conversation in lines. Threads do the reading and writing, so that waiting can time out."""

    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes], patience: float):
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._errors = errors
        self._patience = patience
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def ask(self, requests: Iterable[str], answers: int) -> list[str]:
        writer = threading.Thread(target=self._write, args=(requests,), daemon=True)
        writer.start()
        lines = [self._answer() for _ in range(answers)]
        writer.join()
        return lines

    def evaluate(self, statistics: list[str]) -> np.ndarray:
        """The score of each line of statistics, and last that of their sum."""
        lines = self.ask([" ||| ".join(["EVAL", *statistics])], len(statistics) + 1)
        return np.array([float(line) for line in lines])

    def _answer(self) -> str:
        try:
            line = self._answers.get(timeout=self._patience)
        except queue.Empty:
            raise LynError(
                f"METEOR's Java program gave no answer for {self._patience:g} s: "
                "free 2 GB of memory, shorten any very long caption, and try again"
            ) from None
        if line is None or not line[:1].isdigit():
            self._errors.seek(0)
            raise LynError(
                f"METEOR's Java program failed ({line or complaint(self._errors.read())}): "
                "check that `java -version` works and that 2 GB of memory are free"
            )
        return line

    def _read(self) -> None:
        with self._output:
            for line in self._output:
                self._answers.put(line.decode(errors="replace").strip())
        self._answers.put(None)

    def _write(self, requests: Iterable[str]) -> None:
        # If the program has ended, `_answer` says why.
        with contextlib.suppress(OSError, ValueError):
            for request in requests:
                self._input.write(request.encode(errors="replace") + b"\n")
            self._input.flush()


@contextlib.contextmanager
def _started(patience: float) -> Iterator[_Program]:
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [*java_command("METEOR"), *_JAVA_OPTIONS.split(), *_ARGUMENTS.split()],
                cwd=program_folder("METEOR"),
                env=java_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        except OSError as error:
            raise LynError(f"METEOR could not start Java ({error}): install Java again") from None
        try:
            yield _Program(process, errors, patience)
        finally:
            process.kill()
            process.wait()
            assert process.stdin
            with contextlib.suppress(OSError):
                process.stdin.close()
