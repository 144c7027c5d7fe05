"""Times several sides in turn, so that a machine's changing speed falls on all alike."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

Row = list[str]  # a line of the table: work, against, ours, theirs, ratio, note


class Skip(Exception):
    """A row lacks something that it needs."""


def interleaved(
    sides: Sequence[Callable[[], object]], repeats: int, pause: float = 0.3
) -> list[list[float]]:
    """Seconds for each side and repeat."""
    seconds: list[list[float]] = [[] for _ in sides]
    for _ in range(repeats):
        for side, times in zip(sides, seconds, strict=True):
            time.sleep(pause)  # the last side's threads may still be spinning
            started = time.perf_counter()
            side()
            times.append(time.perf_counter() - started)
    return seconds


def spread(values: Sequence[float], unit: str) -> str:
    """The median, then the least and the most."""
    middle, low, high = (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        for value in (statistics.median(values), min(values), max(values))
    )
    return f"{middle}{unit} ({low}–{high})"


def compared(
    ours: Sequence[float], theirs: Sequence[float], unit: str, scales: tuple[float, float] = (1, 1)
) -> list[str]:
    """The cells of both sides' times, each multiplied by its scale, and of their ratio."""
    ours, theirs = (
        [value * scale for value in times]
        for times, scale in zip((ours, theirs), scales, strict=True)
    )
    ratios = [slow / quick for quick, slow in zip(ours, theirs, strict=True)]
    return [spread(ours, unit), spread(theirs, unit), spread(ratios, "×")]


@contextmanager
def in_pytorch(
    python: str | None, *arguments: object, script: str = "pytorch_side.py"
) -> Iterator[tuple[Callable[[], None], str]]:
    """Starts `script`. Gives a function that has it work once, and the settings it chose."""
    if not python:
        raise Skip("give --torch-python")
    command = [python, Path(__file__).with_name(script), *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as side:

        def work() -> None:
            print(file=side.stdin, flush=True)
            json.loads(side.stdout.readline())

        yield work, json.loads(side.stdout.readline())
