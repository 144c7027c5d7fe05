"""The guide's examples work as it says, and nothing but the tables names a method or a task."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import TINY

from lyn_tf.data.tasks import TASKS
from lyn_tf.runs.registry import METHODS

ROOT = Path(__file__).parents[1]
PROGRAM = f"""
import os
import numpy as np
import lyn_tf
from helpers import predictor_and_data
from lyn_tf.data.scenes import scene
from lyn_tf.runs import Run

assert lyn_tf.__file__.startswith(os.getcwd())
tiny, picture = {TINY!r}, [scene("new").draw()]

tagger = lyn_tf.fit(lyn_tf.Config(**tiny, task="tags", method="centroid"))
usual = lyn_tf.fit(lyn_tf.Config(**tiny, task="tags", method="frequency", export=False))
assert tagger.metrics["tag_f1"] > 2 * usual.metrics["tag_f1"]
(served,), (own,) = (lyn_tf.load(path).predict(picture) for path in (tagger.export, tagger))
assert served.tags == own.tags and len(own.tags) == 4

settings = tiny | dict(decoder="self-attention", out="run")
first = lyn_tf.fit(lyn_tf.Config(**settings | dict(epochs=1, export=False)))
fitted = lyn_tf.fit(lyn_tf.Config(**settings, with_examples=True))
assert fitted.metrics["nll"] < first.metrics["nll"]
assert sum(name.endswith("kernel") for name in Run("run").best() if "averaged" in name) == 4
(served,), (own,) = (lyn_tf.load(path).predict(picture) for path in (fitted.export, fitted))
assert served.captions == own.captions and len(own.captions) == 4

# Step by step, as the strategies go, it gives the scores of teacher forcing, by which it ranks.
predictor, data = predictor_and_data("run", "val")
(found,) = predictor.predict(features := data.features.take([0]))
(scores,) = predictor.score_candidates(features, found.captions)
np.testing.assert_allclose(scores, found.scores, atol=1e-4)
assert predictor.rank(features, found.captions, 2) == [np.argsort(-scores)[:2].tolist()]
"""


@pytest.mark.slow
@pytest.mark.ci
def test_a_method_and_a_decoder_are_each_one_file_and_one_line():
    package = Path(shutil.copytree(ROOT / "lyn_tf", "lyn_tf"))
    guide, registry = (ROOT / "docs/extending.md").read_text("utf-8"), package / "runs/registry.py"
    steps = re.findall(r"\((\.\./examples/\S+)\) to `(\S+)`.*\n\n```python\n(.*\n)```", guide)
    for (example, folder, line), table in zip(steps, ("METHODS", "DECODERS"), strict=True):
        shutil.copy(ROOT / "docs" / example, folder)
        opening = f"\n{table} = {{\n"
        registry.write_text(registry.read_text("utf-8").replace(opening, opening + line), "utf-8")
    shutil.copy(ROOT / "tests/helpers.py", ".")
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


# The same words in other senses: a decoder or a layer, a key in other people's files, an old name.
OTHER_SENSES = {
    "gru": {"baselines/melm/stages.py", "runs/options.py"},
    "lyn": {"collection/writing/packet.py", "evaluation/reports/plots.py"},
    "consensus": {"runs/migrations.py"},
    "caption": {"data/readers/values.py"},
    "question": {"data/readers/values.py", "evaluation/rating/results.py"},
    "tags": {"data/text/tags.py"},
}


def test_only_the_tables_and_its_own_module_name_a_method_or_a_task():
    package, found = ROOT / "lyn_tf", set()
    for path in package.rglob("*.py"):
        name = path.relative_to(package).as_posix()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant) and (node.value in METHODS or node.value in TASKS):
                own = node.value in METHODS and f"{METHODS[node.value].module}".replace(".", "/")
                if name not in ("runs/registry.py", "data/tasks.py", f"{own}.py"):
                    found.add((node.value, name))
    assert found == {(word, name) for word, names in OTHER_SENSES.items() for name in names}
