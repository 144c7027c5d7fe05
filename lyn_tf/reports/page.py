"""A comparison as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2

from lyn_tf.console import say
from lyn_tf.errors import LynError
from lyn_tf.reports.comparison import Comparison
from lyn_tf.reports.formats import OPENINGS
from lyn_tf.reports.gallery import gallery
from lyn_tf.reports.pictures import find_pictures
from lyn_tf.reports.plots import COLORS, plots


def as_html(comparison: Comparison, overrides: Mapping[str, Any], size: int) -> str:
    """`overrides` are settings that say where the pictures now lie. `size` caps the gallery."""
    try:
        pictures = find_pictures(comparison.lineup, overrides) if size else {}
    except LynError as error:
        if overrides.keys() & {"data", "images"}:
            raise
        say(f"The pictures could not be read ({error}).")
        pictures = {}
    cards = gallery(comparison, pictures, size)
    on_features = all(
        o.run and o.run.description.encoder is None for o in comparison.lineup.outputs
    )
    if (missing := sum(card.picture is None for card in cards)) and not on_features:
        say(f"The gallery lacks {missing:,} pictures: say where they are with --data or --images.")

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lyn_tf.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    static = files("lyn_tf.reports") / "static"
    script = (static / "report.js").read_text("utf-8")
    return OPENINGS["html"] + environment.get_template("report.html").render(
        comparison=comparison,
        colors={s.name: COLORS[at % len(COLORS)] for at, s in enumerate(comparison.lineup.systems)},
        plots=plots(comparison),
        cards=cards,
        style=(static / "report.css").read_text("utf-8"),
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )
