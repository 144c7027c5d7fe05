import shutil
import sys

import numpy as np
import pytest
from pycocoevalcap.meteor.meteor import Meteor

from lyn_tf.core.errors import LynError
from lyn_tf.data.tasks import CAPTION_METRICS
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics import score_captions
from lyn_tf.evaluation.metrics.java import program_folder
from lyn_tf.evaluation.metrics.meteor import meteor

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")

REFERENCES = {
    "breaks": ["A puppy\nruns\racross the lawn.", "A dog\u2028is running ||| on grass."],
    "accents": ["A man sits in a café.", "Un homme naïf à table."],
    "empty": ["Two children play football.", "..."],
    "unspaced": ["一只狗在草地上跑。"],
}
LISTS = {
    "breaks": ["A dog\nsprints on ||| the grass.", "A dog is running on grass."],
    "accents": ["A guy is seated in a café.", "A guy is seated in a café."],
    "empty": ["", "Two kids playing soccer."],
    "unspaced": ["一只猫在草地上。", "狗"],
}


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*.[!p]*")]}


@needs_java
def test_meteor_equals_pycocoevalcap_in_any_locale_and_folder(monkeypatch, tmp_path):
    install = tmp_path / "My Programs" / "pycocoevalcap"
    shutil.copytree(program_folder("METEOR"), install / "meteor")
    before = listing(install)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(install.parent)
        assert program_folder("METEOR") == install / "meteor"
        patch.setenv("_JAVA_OPTIONS", "-Duser.language=de -Duser.country=DE")
        patch.setenv("LC_ALL", "C")
        scores = score_captions(LISTS, REFERENCES, ["meteor", "oracle_meteor"])
    assert scores.unavailable == {}
    assert listing(install) == before

    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=UTF-8 -Duser.language=en")
    theirs = Meteor()
    truths = {name: [" ".join(tokenize(t)) for t in texts] for name, texts in REFERENCES.items()}
    (whole, first), (_, second) = (
        theirs.compute_score(truths, {name: [" ".join(tokenize(LISTS[name][n]))] for name in LISTS})
        for n in (0, 1)
    )
    oracle = np.maximum(first, second)
    assert scores.values == pytest.approx({"meteor": whole, "oracle_meteor": oracle.mean()})
    assert [each["meteor"] for each in scores.per_image.values()] == pytest.approx(first)
    assert [each["oracle_meteor"] for each in scores.per_image.values()] == pytest.approx(oracle)


@needs_java
def test_a_slow_meteor_times_out():
    many = [[[str(n)] for n in range(20_000)]]  # more than a pipe holds
    with pytest.raises(LynError, match="no answer"):
        meteor(many, [[["a", "dog"]]], patience=0.01)


@pytest.fixture
def bare_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    return tmp_path


def test_without_java_the_rest_is_scored(bare_path):
    scores = score_captions(LISTS, REFERENCES)
    assert tuple(scores.values) == CAPTION_METRICS
    missing = [key for key, value in scores.values.items() if value is None]
    assert missing == ["meteor", "spice", "oracle_meteor", "oracle_spice"]
    assert list(scores.unavailable) == missing
    assert "needs Java" in scores.unavailable["meteor"]
    assert "--metrics spice" in scores.unavailable["spice"]


@needs_java
def test_without_the_extra_the_rest_is_scored(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    scores = score_captions(LISTS, REFERENCES, ["cider", "meteor", "spice"])
    assert scores.values["cider"] and list(scores.unavailable) == ["meteor", "spice"]
    assert all('pip install ".[java-metrics]"' in why for why in scores.unavailable.values())


@pytest.mark.parametrize(
    ("program", "cause"),
    [("#!/bin/sh\necho 'No runtime present' >&2\nexit 1\n", "No runtime"), ("", "start Java")],
)
def test_a_broken_java_is_reported(bare_path, program, cause):
    java = bare_path / "java"
    java.write_text(program)
    java.chmod(0o755)
    assert cause in score_captions(LISTS, REFERENCES, ["meteor"]).unavailable["meteor"]


@needs_java
def test_spice_downloads_nothing_and_says_what_it_needs():
    folder = program_folder("SPICE")
    if list(folder.glob("lib/stanford-corenlp*")):
        pytest.skip("CoreNLP is installed")
    before = listing(folder)
    scores = score_captions(LISTS, REFERENCES, ["spice"])
    assert scores.values == {"spice": None}
    assert "get_stanford_models" in scores.unavailable["spice"]
    assert listing(folder) == before
