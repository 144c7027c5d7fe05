"""Messages and progress bars, all on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

LOG_SECONDS = 30

_busy = False


def printable(text: str) -> str:
    """Spells out control characters, so that a user's text cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(
    title: str, total: int, done: int = 0, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount of work done.

    A terminal shows a bar with the time remaining. A log gets a line now and then.
    """
    global _busy
    if _busy or not shown:  # work within work has no bar of its own
        yield lambda amount: None
        return
    _busy = True
    try:
        with _bar(title, total, done) as advance:
            yield advance
    finally:
        _busy = False


@contextmanager
def _bar(title: str, total: int, done: int) -> Iterator[Callable[[int], None]]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import (
            BarColumn,
            MofNCompleteColumn,
            Progress,
            TextColumn,
            TimeRemainingColumn,
        )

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
