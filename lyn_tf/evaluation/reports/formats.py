"""A comparison as JSON, CSV, Markdown, LaTeX and plain text. A name stays text in each."""

import json
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from tabulate import tabulate
from wcwidth import wcswidth

from lyn_tf.core.files import csv_text
from lyn_tf.evaluation.reports.comparison import Comparison
from lyn_tf.evaluation.reports.tables import Cell, Table

VERSION = 1
# How each file begins, by which an earlier one is known and may be replaced.
OPENINGS = {
    "csv": "\ufefftable,row,against,column,value,low,high,p,mean,sd\r\n",  # the mark is for Excel
    "md": "<!-- Written by lyn compare. -->\n",
    "tex": "% Written by lyn compare.",
    "html": "<!doctype html>\n<!-- Written by lyn compare. -->\n",
}

_NUMBERS = ("value", "low", "high", "p", "mean", "sd")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[*"},  # or the line break before would take them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
}


def as_json(comparison: Comparison) -> str:
    def numbers(cell: Cell) -> dict[str, float]:
        return {key: value for key in _NUMBERS if (value := getattr(cell, key)) is not None}

    lineup = comparison.lineup
    whole: dict[str, Any] = {
        "version": VERSION,
        "split": lineup.split,
        "images": len(lineup.references),
        "metric": comparison.metric,
        "systems": {s.name: [str(output.path) for output in s.outputs] for s in lineup.systems},
    }
    for table in comparison.tables:
        whole[table.key] = [
            dict(zip(table.headings, row.labels, strict=True))
            | {key: numbers(cell) for key, cell in row.cells.items()}
            for row in table.rows
        ]
    whole |= {"remarks": comparison.remarks, "conclusion": comparison.conclusion}
    return json.dumps(whole, indent=1, allow_nan=False) + "\n"


def as_csv(comparison: Comparison) -> str:
    """One line a cell, then the remarks and the conclusion."""
    lines: list[list[Any]] = [
        [table.key, *[*row.labels, ""][:2], key, *(getattr(cell, name) for name in _NUMBERS)]
        for table in comparison.tables
        for row in table.rows
        for key, cell in row.cells.items()
    ]
    words = [*(("remark", r) for r in comparison.remarks), ("conclusion", comparison.conclusion)]
    lines += [[*line, *[""] * (2 + len(_NUMBERS))] for line in words]
    return OPENINGS["csv"] + csv_text(lines)


def markdown_text(text: str) -> str:
    # An underscore inside a word, a lone bracket and "p < 0.001" are harmless as they are.
    signs = r"[\\`*|~$&#@\[]|(?<![^\W_])_|_(?![^\W_])|<(?! )|:(?=//)|(?<=www)\."
    return re.sub(rf"{signs}|^[-+>]|(?<=^\d)[.)](?!\d)", r"\\\g<0>", text)


def render(grid: list[list[str]], style: str, labels: int | None = None) -> str:
    """Lays out a heading row and the rows below it in one of tabulate's styles.

    The cells must be escaped already. Columns after the first `labels` are aligned to the right.
    """
    align = ["left" if labels is None or at < labels else "right" for at in range(len(grid[0]))]
    headers = () if style == "plain" else "firstrow"  # tabulate would widen a heading's column
    return tabulate(grid, headers, style, colalign=align, disable_numparse=True)


def as_markdown(comparison: Comparison) -> str:
    escape = markdown_text
    blocks = [f"{OPENINGS['md']}# {comparison.title}"]
    for table in comparison.tables:
        grid = _grid(table, escape, lambda cell: _joined(cell, "**{}**"))
        lines = render(grid, "pipe", len(table.headings))
        blocks += [f"## {table.title}", escape(_about(table, "Bold")), lines]
    remarks = "\n".join(f"- {escape(remark)}" for remark in comparison.remarks)
    return "\n\n".join(filter(None, [*blocks, remarks, escape(comparison.conclusion)])) + "\n"


def as_latex(comparison: Comparison) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    def written(cell: Cell) -> str:
        value = escape(cell.text).replace("-", r"\textminus{}")
        value = rf"\textbf{{{value}}}" if cell.significant else value
        return rf"{value} {{\scriptsize {escape(cell.detail)}}}" if cell.detail else value

    lines = [OPENINGS["tex"] + r" It needs \usepackage{booktabs,adjustbox}."]
    for table in comparison.tables:
        tabular = render(_grid(table, escape, written), "latex_raw", len(table.headings))
        for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
            tabular = tabular.replace(r"\hline", rule, 1)
        caption = f"{table.title}: {comparison.title}. {_about(table, 'Bold')}"
        lines += [
            "",
            r"\begin{table*}\centering",
            rf"\caption{{{escape(caption)}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            tabular + r"\end{adjustbox}",
            r"\end{table*}",
        ]
    paragraphs = map(escape, [*comparison.remarks, comparison.conclusion])
    return "\n\n".join(["\n".join(lines), *paragraphs]) + "\n"


def as_text(comparison: Comparison, width: int) -> str:
    """Columns that do not fit in `width` go on in a block below. The last line is the verdict."""
    blocks = [comparison.title]
    for table in comparison.tables:
        blocks.append(textwrap.fill(f"{table.title}. {_about(table, 'A star')}", width))
        grid = _grid(table, str, lambda cell: _joined(cell, "{}*"))
        blocks += _blocks(grid, len(table.headings), width)
    remarks = (textwrap.fill(f"- {r}", width, subsequent_indent="  ") for r in comparison.remarks)
    return "\n\n".join(filter(None, [*blocks, "\n".join(remarks), comparison.conclusion]))


def _joined(cell: Cell, marked: str) -> str:
    return f"{marked.format(cell.text) if cell.significant else cell.text} {cell.detail}".strip()


def _about(table: Table, mark: str) -> str:
    about = table.about
    if "against" in table.headings:
        about += f" {mark} marks p < 0.05."
    if minor := sum(row.minor for row in table.rows):
        about += f" The JSON, CSV and HTML have {minor} more pairs."
    return about


def _grid(
    table: Table, escape: Callable[[str], str], written: Callable[[Cell], str]
) -> list[list[str]]:
    """The heading and the main rows."""
    lines = [[escape(name) for name in (*table.headings, *table.columns)]]
    for row in table.rows:
        if not row.minor:
            cells = (written(row.cells[key]) if key in row.cells else "-" for key in table.columns)
            lines.append([*map(escape, row.labels), *cells])
    return lines


def _blocks(grid: list[list[str]], labels: int, width: int) -> Iterator[str]:
    sizes = [max(map(wcswidth, column)) + 2 for column in zip(*grid, strict=True)]
    blocks = [list(range(labels))]
    for column in range(labels, len(sizes)):
        if blocks[-1][labels:] and sum(sizes[at] for at in [*blocks[-1], column]) - 2 > width:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    for block in blocks:
        lines = (line for line in grid if any(line[at] != "-" for at in block[labels:]))
        yield render([[line[at] for at in block] for line in lines], "plain")
