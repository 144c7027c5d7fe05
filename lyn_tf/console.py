"""Messages and progress bars, all on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_SECONDS = 30


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount of work done.

    A terminal shows a bar with the time remaining. A log gets a line now and then.
    """
    if sys.stderr.isatty():
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
        )
        with Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(title, total=total, completed=done)
            yield lambda amount: bar.advance(task, amount)
        return

    first = done
    started = logged = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, logged
        done += amount
        now = time.monotonic()
        if now - logged >= LOG_SECONDS and first < done < total:
            logged = now
            left = timedelta(seconds=round((now - started) / (done - first) * (total - done)))
            say(f"{title}: {done:,} of {total:,}, {left} left")

    yield advance
