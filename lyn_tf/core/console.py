"""Messages and progress bars, all on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

LOG_SECONDS = 30
ESTIMATE_SECONDS = 5
ENCODING, RATING = "Encoding images", "Rating pictures"  # the steps that the review page shows

_busy = False
# Where it is set, it is told each step's title, done and total, and nothing is printed.
follower: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("follower", default=None)


def printable(text: str) -> str:
    """Spells out control characters, so that a user's text cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class Pace:
    """Estimates the time that some work still needs.

    The clock starts at the first result, since that one includes compiling. An estimate is made
    only every few seconds, since the results of a batch all come at once.
    """

    def __init__(self, total: int) -> None:
        self.left: timedelta | None = None
        self._total, self._estimated = total, 0.0
        self._first: tuple[float, float] | None = None

    def record(self, done: float, now: float) -> None:
        if self._first is None:
            self._first, self._estimated = (done, now), now
        elif now - self._estimated >= ESTIMATE_SECONDS and done > self._first[0]:
            each = (now - self._first[1]) / (done - self._first[0])
            self.left, self._estimated = timedelta(seconds=round(each * (self._total - done))), now


@contextmanager
def progress(
    title: str, total: int, done: int = 0, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount of work done.

    A terminal shows a bar with the time remaining. A log gets a line now and then.
    """
    global _busy
    if follow := follower.get():

        def tell(amount: int) -> None:
            nonlocal done
            follow(title, done := done + amount, total)

        yield tell
        return
    if _busy or not shown:  # work within work has no bar of its own
        yield lambda amount: None
        return
    from rich import console, progress

    title_column = progress.TextColumn("{task.description}", markup=False)
    left_column = progress.TextColumn("{task.fields[left]}")
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), left_column
    options: Any = {"transient": True, "refresh_per_second": 2, "redirect_stdout": False}
    options |= {"console": console.Console(stderr=True), "disable": not sys.stderr.isatty()}
    bar, pace = progress.Progress(title_column, *columns, **options), Pace(total)
    task, logged = bar.add_task(title, total=total, completed=done, left=""), time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, logged
        done += amount
        pace.record(done, now := time.monotonic())
        bar.update(task, completed=done, left=pace.left or "")
        if bar.disable and now - logged >= LOG_SECONDS and pace.left:
            logged = now
            say(f"{title}: {done:,} of {total:,}, {pace.left} left")

    _busy = True
    try:
        with bar:
            yield advance
    finally:
        _busy = False
