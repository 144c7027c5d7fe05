import csv
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from evaluation.reports.made_runs import HOSTILE, guesses, write_hostile, write_run
from markdown_it import MarkdownIt
from PIL import Image

from lyn_tf.app.cli import main
from lyn_tf.data import Example
from lyn_tf.evaluation.reports.comparison import compare
from lyn_tf.evaluation.reports.gallery import gallery
from lyn_tf.evaluation.reports.lineup import read_lineup
from lyn_tf.evaluation.reports.pictures import thumbnail
from lyn_tf.evaluation.reports.tables import p_text
from lyn_tf.evaluation.reports.writing import compare_runs

NAME = HOSTILE.replace("/", "")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    sentence = compare_runs(write_hostile(folder), "test", folder / "out")
    files = {path.suffix[1:]: path.read_text("utf-8-sig") for path in (folder / "out").iterdir()}
    assert json.loads(files["json"])["conclusion"] == sentence
    return files


def test_csv_holds_no_formula_and_the_numbers_of_the_json(written):
    rows = list(csv.DictReader(io.StringIO(written["csv"])))
    assert {row["row"] for row in rows if row["table"] == "scores"} == {"lyn", f"'{NAME}"}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    cider = next(row for row in rows if row["column"] == "cider")
    assert float(cider["high"]) == json.loads(written["json"])["scores"][0]["cider"]["high"]


def test_markdown_renders_a_name_as_it_is(written):
    page = Page(MarkdownIt("commonmark").enable("table").render(written["md"]))
    assert NAME in page.texts and "oracle_cider" in page.texts
    assert not {tag for tag, _ in page.tags} & {"img", "script", "a", "em"}


def test_latex_runs_no_command_of_a_name(written):
    assert r"\textbackslash{}input\{x\} \$a\_b\$ \textbar{} {[}l](u)" in written["tex"]
    assert r"\input" not in written["tex"] and "<" not in written["tex"]


def test_html_keeps_text_as_text_and_needs_no_other_file(written):
    page = Page(written["html"])
    assert HOSTILE in page.texts and NAME in page.texts
    assert [tag for tag, _ in page.tags].count("script") == 1
    for _, attributes in page.tags:
        assert not any(name.startswith("on") for name in attributes)
        assert attributes.get("src", attributes.get("href", "#")).startswith(("data:", "#"))
    assert written["html"].count("data:image/webp") == 6


def test_moved_pictures_are_missed_until_data_names_them(tmp_path, capsys):
    run, _ = write_hostile(tmp_path)
    moved = shutil.move(tmp_path / "data", tmp_path / "moved")
    command = ["compare", str(run), "--html", str(tmp_path / "page.html")]
    assert main(command) == 0
    assert "lacks 3 pictures" in capsys.readouterr().err
    assert main([*command, "--data", str(moved / "captions.jsonl")]) == 0
    assert "data:image/webp" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("flag", ["--csv", "--markdown", "--latex"])
def test_only_an_earlier_comparison_is_replaced(tmp_path, flag):
    file = tmp_path / "file"
    command = ["compare", str(write_run(tmp_path / "run", guesses(1))), flag, str(file)]
    assert [main(command), main(command)] == [0, 0]
    file.write_text("someone's work")
    assert main(command) == 2 and file.read_text() == "someone's work"


def test_a_small_gallery_holds_the_widest_gaps_and_marks_them_as_picked(tmp_path):
    lists = guesses(1)
    spoiled = {"test-0011.png": [""], "test-0033.png": [""]}
    runs = [write_run(tmp_path / "a", lists), write_run(tmp_path / "b", lists | spoiled)]
    cards = gallery(compare(read_lineup(runs)), {}, 8)
    assert [card.at_random for card in cards] == [True] * 4 + [False] * 4
    assert {card.name for card in cards} >= spoiled.keys()


def test_thumbnails_are_upright_on_white_without_metadata():
    def small(image, kind, **options):
        buffer = io.BytesIO()
        image.save(buffer, kind, **options)
        return Image.open(io.BytesIO(thumbnail(Example("", "", (), buffer.getvalue), 20, 90)))

    exif = Image.Exif()
    exif[0x0112] = 6
    turned = small(Image.new("RGB", (80, 40)), "JPEG", exif=exif)
    assert turned.size == (10, 20) and not turned.getexif()
    assert np.min(small(Image.new("RGBA", (9, 9)), "PNG")) > 250
    assert np.mean(small(Image.new("I;16", (9, 9), 2**15), "PNG")) == pytest.approx(128, abs=3)
    assert thumbnail(Example("", "", (), lambda: b"no picture"), 20, 90) is None


def test_a_significant_p_never_reads_as_the_level():
    assert [p_text(p) for p in (1e-5, 0.0499, 0.3)] == ["p < 0.001", "p = 0.049", "p = 0.30"]
