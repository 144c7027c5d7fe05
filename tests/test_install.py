"""The package as others get it, outside the checkout, and the examples as they run them."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from helpers import TINY, flags, write_scenes

from lyn_tf.data.scenes import scene

ROOT = Path(__file__).parents[1]


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix" or not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_trains_and_predicts_in_an_empty_folder(source, tmp_path, monkeypatch):
    """A new environment, which borrows the dependencies from this one, but not the package."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    project, empty, scripts = tmp_path / "project", tmp_path / "empty", tmp_path / "env/bin"
    shutil.copytree(ROOT / "lyn_tf", project / "lyn_tf", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    if source == "wheel":
        run(scripts / "pip", "wheel", "--no-deps", "./project", cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    else:
        nobody = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for words in (["init"], ["add", "."], [*nobody, "commit", "-m", "All"]):
            run("git", *words, cwd=project)
        target = f"git+{project.as_uri()}"
    run(scripts / "pip", "install", "--no-deps", target, cwd=tmp_path)
    shutil.rmtree(project)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def files(package):
        found = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(package) for path in found}

    assert files(packages / "lyn_tf") == files(ROOT / "lyn_tf")
    empty.mkdir()
    where = run(scripts / "python", "-c", "import lyn_tf; print(lyn_tf.__file__)", cwd=empty)
    assert where.startswith(str(packages))
    run(scripts / "lyn", "train", *flags(TINY), cwd=empty)
    (empty / "new.png").write_bytes(scene("new").draw())
    printed = run(
        scripts / "lyn", "predict", "saved_models/builtin", "new.png", "--json", cwd=empty
    )
    assert len(json.loads(printed)["captions"]) == TINY["beam_size"]


EXTRAS = {
    "keras-hub": "keras_hub",
    "pandas": "pandas",
    "parquet": "pyarrow",
    "tfds": "tensorflow_datasets",
    "java-metrics": "pycocoevalcap",
}


def lyn_without_extras(*words):
    hide = f"import sys; sys.modules.update(dict.fromkeys({list(EXTRAS.values())}))"
    program = f"{hide}; from lyn_tf.app.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, *words]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_make_install_pins_the_extras_that_the_base_install_leaves_out():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

    def names(lines):
        return {re.match(r"[\w.-]*", line)[0].replace(".", "-") for line in lines}

    base = names(project["dependencies"])
    extras = names(line for extra in EXTRAS for line in project["optional-dependencies"][extra])
    assert base.isdisjoint(extras)
    assert base | extras <= names((ROOT / "requirements.txt").read_text("utf-8").splitlines())


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("parquet", ["data", "t.parquet"]),
        ("parquet", ["data", "."]),
        ("tfds", ["data", "tfds:flickr8k"]),
        ("keras-hub", ["train", "--encoder", "dino"]),
    ],
)
def test_a_missing_extra_is_named_in_one_line(extra, words, tmp_path):
    (tmp_path / "t.parquet").write_bytes(b"PAR1")
    (tmp_path / "dino").mkdir()
    (tmp_path / "dino/config.json").write_text('{"model_type": "dinov2"}')
    done = lyn_without_extras(*words)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]


def example(name, folder):
    path = ROOT / "examples" / name
    assert len(path.read_text("utf-8").splitlines()) < 30
    return run(sys.executable, path, cwd=folder).splitlines()


@pytest.mark.slow
def test_the_example_of_the_python_api(tmp_path):
    best = example("train_and_caption.py", tmp_path)[1]
    assert "red" in best and "blue" in best


@pytest.mark.slow
def test_the_example_of_a_folder(tmp_path):
    path, names = ROOT / "examples/tag_a_folder.py", write_scenes(tmp_path / "photos", 40)
    assert len(path.read_text("utf-8").splitlines()) < 20
    command = [sys.executable, path, "photos", "red"]
    subprocess.run(command, input="y\n" * 5, text=True, check=True, cwd=tmp_path)
    tagged = [name for name in names if (tmp_path / f"photos/{name}.xmp").exists()]
    assert len(tagged) >= 5 and all("red" in scene(name).tags() for name in tagged)


def test_the_example_of_a_users_own_model(tmp_path):
    """Without neighbors it is under 0.01. The truth is 0.5."""
    assert float(example("own_keras_model.py", tmp_path)[-1].split()[-1]) > 0.15
