"""Each test runs in a process of its own, as TensorFlow Datasets reads its folder at import."""

import functools
import http.server
import json
import os
import subprocess
import sys
import threading
import zipfile

import pytest
from helpers import TINY, flags, write_scenes
from PIL import Image

# Any look-up of a host, or connection from Python, that is not to this machine ends the process.
LOOPBACK_ONLY = """
import os, sys
def guard(event, arguments):
    host = {"socket.getaddrinfo": lambda: arguments[0], "socket.connect": lambda: arguments[1][0]}
    if event in host and host[event]() != "127.0.0.1":
        os._exit(99)
sys.addaudithook(guard)
"""
READ = """
import json
from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read
from lyn_tf.core.errors import LynError
def show(source, **settings):
    try:
        examples = read(source, Reading(**settings)).examples
        rows = [[e.name, e.split, e.annotations, e.aliases, e.read().hex()] for e in examples]
        print(json.dumps(rows))
    except LynError as error:
        print(json.dumps(str(error)))
"""


@pytest.fixture
def mirror(tmp_path):
    folder = tmp_path / "mirror"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def run(tmp_path, mirror):
    def run(code):
        variables = {
            "TFDS_DATA_DIR": str(tmp_path / "tfds"),
            "LYN_FLICKR8K_URL": mirror[1],
            "no_proxy": "127.0.0.1",
        }
        result = subprocess.run(
            [sys.executable, "-c", LOOPBACK_ONLY + READ + code],
            env=os.environ | variables,
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_flickr8k_is_downloaded_once_and_read(tmp_path, mirror, run):
    expected = []
    with (
        zipfile.ZipFile(mirror[0] / "Flickr8k_Dataset.zip", "w") as images,
        zipfile.ZipFile(mirror[0] / "Flickr8k_text.zip", "w") as text,
    ):
        for color, word, split in (
            ("blue", "train", "train"),
            ("green", "dev", "val"),
            ("red", "test", "test"),
        ):
            name = f"{color}.jpg"
            Image.new("RGB", (8, 8), color).save(tmp_path / name)
            images.write(tmp_path / name, f"Flicker8k_Dataset/{name}")
            text.writestr(f"Flickr_8k.{word}Images.txt", name)
            expected.append(
                [name, split, [f"All {color} .", "Café"], [], (tmp_path / name).read_bytes().hex()]
            )
        lines = [f"{row[0]}#{i}\t{caption}" for row in expected for i, caption in enumerate(row[2])]
        text.writestr("Flickr8k.token.txt", "\n".join(lines))

    failed, first, again, unknown, community = run("""
import shutil
os.rename("mirror", "away")
show("tfds:flickr8k")
os.rename("away", "mirror")
show("tfds:flickr8k")
shutil.rmtree("mirror"), shutil.rmtree("tfds/downloads")
show("tfds:flickr8k")
show("tfds:coco_captons")
show("tfds:community:anything")
""")
    assert "tfds:flickr8k: TensorFlow Datasets failed" in failed
    assert first == again == expected
    assert "did you mean coco_captions" in unknown
    assert "no such data set" in community


@pytest.mark.slow
def test_a_short_training_run(tmp_path, mirror, run):
    captions = write_scenes(tmp_path / "drawn", 30)
    names = [name.replace(".png", ".jpg") for name in captions]
    with (
        zipfile.ZipFile(mirror[0] / "Flickr8k_Dataset.zip", "w") as images,
        zipfile.ZipFile(mirror[0] / "Flickr8k_text.zip", "w") as text,
    ):
        lines = []
        for name, (drawn, texts) in zip(names, captions.items(), strict=True):
            with images.open(name, "w") as file:
                Image.open(tmp_path / "drawn" / drawn).save(file, "JPEG")
            lines.append(f"{name}#0\t{texts[0]}")
        text.writestr("Flickr8k.token.txt", "\n".join(lines))
        for word, part in (("train", names[:20]), ("dev", names[20:26]), ("test", names[26:])):
            text.writestr(f"Flickr_8k.{word}Images.txt", "\n".join(part))
    command = ["train", "--data", "tfds:flickr8k", "--encoder", "builtin", "--json", *flags(TINY)]
    (summary,) = run(f"from lyn_tf.app.cli import main; sys.exit(main({command}))")
    assert summary["metrics"]["images"] == 6
    assert (tmp_path / summary["export"] / "saved_model.pb").is_file()


@pytest.mark.slow
def test_a_prepared_set_shaped_like_coco_captions(tmp_path, run):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png")
    examples, classes = run("""
from lyn_tf.core.runtime import import_tensorflow
import_tensorflow()
import numpy as np, tensorflow_datasets as tfds
class Made(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    def _info(self):
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict({
            "image": tfds.features.Image(),
            "image/filename": tfds.features.Text(),
            "image/id": np.int64,
            "objects": tfds.features.Sequence({"label": tfds.features.ClassLabel(names=[*"ab"])}),
            "captions": tfds.features.Sequence({"text": np.str_, "id": np.int64}),
        }))
    def _split_generators(self, dl_manager):
        return {"restval": self._generate_examples(1), "val": self._generate_examples(2)}
    def _generate_examples(self, number):
        yield number, {
            "image": "a.png", "image/filename": f"{number}.png", "image/id": number,
            "objects": [{"label": 2 - number}],
            "captions": [{"text": "one", "id": 1}, {"text": "two", "id": 2}],
        }
import contextlib
with contextlib.redirect_stdout(sys.stderr):
    builder = Made()
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
show(f"tfds:{builder.data_dir}")
show(f"tfds:{builder.data_dir}", text_column="objects/label")
""")
    assert [example[2] for example in classes] == [["b"], ["a"]]
    image = (tmp_path / "a.png").read_bytes().hex()
    assert examples == [
        ["1.png", "train", ["one", "two"], ["1"], image],
        ["2.png", "val", ["one", "two"], ["2"], image],
    ]
