"""Writes a comparison to files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lyn_tf.core.files import write_text
from lyn_tf.data import Example
from lyn_tf.evaluation.reports.comparison import Comparison, compare
from lyn_tf.evaluation.reports.formats import as_csv, as_json, as_latex, as_markdown
from lyn_tf.evaluation.reports.lineup import read_lineup
from lyn_tf.evaluation.reports.pictures import gallery_pictures
from lyn_tf.evaluation.reports.scoring import comparable_metrics

GALLERY_SIZE = 200

_FORMATS = {"json": as_json, "csv": as_csv, "md": as_markdown, "tex": as_latex}


def compare_runs(
    runs: Sequence[Path],
    split: str,
    folder: Path,
    metrics: Sequence[str] = (),
    names: Mapping[Path, str] | None = None,
) -> str:
    """Writes comparison.json, .csv, .md, .tex and .html into `folder`. Gives the verdict.

    Of `metrics`, those that have a score an image are tested. Empty, it means the usual ones.
    """
    lineup = read_lineup(runs, split, names=names)
    pictures = gallery_pictures(lineup, {})
    comparison = compare(lineup, [key for key in metrics if key in comparable_metrics(lineup)])
    write(
        comparison, {kind: folder / f"comparison.{kind}" for kind in (*_FORMATS, "html")}, pictures
    )
    return comparison.conclusion


def write(
    comparison: Comparison,
    paths: Mapping[str, Path],
    pictures: Mapping[str, Example],
    gallery_size: int = GALLERY_SIZE,
) -> None:
    """`paths` are by format. `pictures` are for the page's gallery."""
    for kind, path in paths.items():
        if kind == "html":
            from lyn_tf.evaluation.reports.page import as_html  # matplotlib is slow to import

            write_text(path, as_html(comparison, pictures, gallery_size))
        else:
            write_text(path, _FORMATS[kind](comparison))
