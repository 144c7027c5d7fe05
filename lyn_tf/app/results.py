"""What `Collection` finds: rows that make a table, and show as pictures in a notebook."""

import base64
import dataclasses
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

from lyn_tf.core.extras import require_extra
from lyn_tf.data import Example
from lyn_tf.evaluation.reports.pictures import thumbnail

SHOWN, _SIDE = 48, 160  # rows; pixels


@dataclass(frozen=True)
class Result:
    """One row of `Results`.

    Args:
        image: the picture's name in the data. In a plan it is the file that changes.
        label: a tag or a caption, if the row is about one.
        score: a search's cosine, a suggestion's confidence, or how grave a finding is.
        note: why an audit lists it, or what a plan does with it.
        path: the picture's file, if it is one.

    Example:
        >>> Result("dog.jpg", "dog", 0.9).label
        'dog'
    """

    image: str
    label: str | None = None
    score: float | None = None
    note: str = ""
    path: Path | None = field(default=None, repr=False)


class Results(Sequence[Result]):
    """A list of `Result`, which a notebook shows as pictures. A slice of it is one too.

    Args:
        rows: its rows.

    Example:
        >>> len(Results([Result("a.jpg"), Result("b.jpg")])[:1])
        1
    """

    def __init__(self, rows: Iterable[Result]) -> None:
        self._rows = list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: int | slice) -> "Result | Results":
        return Results(self._rows[index]) if isinstance(index, slice) else self._rows[index]

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self._rows[:SHOWN]), self._count()])

    def to_pandas(self) -> Any:
        """Gives a data frame with a column for each field of `Result`. It needs pandas."""
        require_extra("pandas", "pandas", "to_pandas")
        import pandas

        names = [each.name for each in dataclasses.fields(Result)]
        return pandas.DataFrame(list(map(dataclasses.astuple, self._rows)), columns=names)

    def _repr_html_(self) -> str:
        figures = "".join(map(_figure, self._rows[:SHOWN]))
        style = "display:flex;flex-wrap:wrap;gap:8px"
        return f'<div style="{style}">{figures}</div><p>{self._count()}</p>'

    def _count(self) -> str:
        return f"Rows: {len(self):,}." + f" These are the first {SHOWN}." * (len(self) > SHOWN)


def result_of(example: Example, *more: Any) -> Result:
    row = Result(example.name, *more)
    return dataclasses.replace(row, path=example.image) if isinstance(example.image, Path) else row


def _figure(row: Result) -> str:
    small = thumbnail(Example(row.image, "", (), row.path), _SIDE, 80)
    image = (
        f'<img src="data:image/webp;base64,{base64.b64encode(small).decode()}">' if small else ""
    )
    texts = row.label, None if row.score is None else f"{row.score:.2f}", row.note, row.image
    caption = "<br>".join(html.escape(text) for text in texts if text)
    style = f"margin:0;width:{_SIDE}px;overflow-wrap:anywhere"
    return f'<figure style="{style}">{image}<figcaption>{caption}</figcaption></figure>'
