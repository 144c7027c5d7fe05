"""A comparison as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files

import jinja2

from lyn_tf.data import Example
from lyn_tf.evaluation.reports.comparison import Comparison
from lyn_tf.evaluation.reports.formats import OPENINGS
from lyn_tf.evaluation.reports.gallery import gallery
from lyn_tf.evaluation.reports.meanings import MEANINGS
from lyn_tf.evaluation.reports.plots import COLORS, plots
from lyn_tf.evaluation.reports.scoring import LOWER_IS_BETTER
from lyn_tf.evaluation.reports.summary import LARGE, MODERATE, summarize


def as_html(comparison: Comparison, pictures: Mapping[str, Example], size: int) -> str:
    """`size` caps the gallery."""
    cards = gallery(comparison, pictures, size)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lyn_tf.evaluation.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    static = files("lyn_tf.evaluation.reports") / "static"
    sheets = (files("lyn_tf.core.web") / "static" / "base.css", static / "report.css")
    script = (static / "report.js").read_text("utf-8")
    return OPENINGS["html"] + environment.get_template("report.html").render(
        comparison=comparison,
        summary=summarize(comparison),
        sizes=(MODERATE, LARGE),
        meanings=MEANINGS,
        lower_is_better=LOWER_IS_BETTER,
        colors={s.name: COLORS[at % len(COLORS)] for at, s in enumerate(comparison.lineup.systems)},
        plots=plots(comparison),
        cards=cards,
        style="".join(sheet.read_text("utf-8") for sheet in sheets),
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )
