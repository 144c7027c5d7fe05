"""Very small models: in a folder, on a local hub, and in a cache that has no network."""

import dataclasses
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from published import write_language_model, write_siglip

from lyn_tf import Config
from lyn_tf.app.planning import planned
from lyn_tf.core.errors import LynError
from lyn_tf.data.sources import read
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.hub import local_preset, model_file, revision_of
from lyn_tf.pretrained.keys import EncoderKey, stored_key
from lyn_tf.pretrained.language_model import LanguageModel
from lyn_tf.pretrained.source import WITHOUT_XLA, EncoderSource
from lyn_tf.pretrained.store import FeatureStore

NAME, OLD, NEW = "someone/small", "a" * 40, "b" * 40
PIXELS = np.random.default_rng(0).uniform(0, 255, (1, 8, 8, 3)).astype("f")


@pytest.fixture
def publish(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    load_encoder.cache_clear()

    def publish(revision, **options):
        home = Path("hub/models--someone--small")
        write_siglip(home / "snapshots" / revision, **options)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs/main").write_text(revision)

    return publish


@pytest.fixture
def hub(monkeypatch):
    """A local server with the hub's protocol. Gives its files, and the paths that it was asked."""
    files, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            name = self.path.rpartition("/")[2]
            body = files.get(name)
            if "/tree/" in self.path:
                tree = [{"type": "file", "path": n, "size": len(files[n]), "oid": n} for n in files]
                body = json.dumps(tree).encode()
            self.send_response(200 if body else 404)
            self.send_header("ETag", hashlib.sha1(name.encode()).hexdigest())
            self.send_header("X-Error-Code", "" if body else "EntryNotFound")
            self.send_header("X-Repo-Commit", OLD)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body if body and self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield files, asked
        server.shutdown()


@pytest.mark.parametrize(
    ("config", "weights"),
    [
        ({}, ["model.safetensors"]),
        ({}, ["model.safetensors.index.json", "model-1.safetensors", "model-2.safetensors"]),
        ({"registered_name": "A"}, ["model.weights.json", "model_00000.weights.h5"]),
    ],
)
def test_only_the_weights_are_fetched_and_then_the_hub_is_not_asked(hub, config, weights):
    files, asked = hub
    files |= dict.fromkeys([*weights, "pytorch_model.bin"], b'{"weight_map": {}}')
    files["config.json"] = json.dumps(config).encode()
    folder = local_preset(NAME, revision_of(NAME))
    assert {path.name for path in Path(folder).iterdir()} == {"config.json", *weights}
    asked.clear()
    assert local_preset(NAME, revision_of(NAME)) == folder and not asked


def store_of(key):
    return FeatureStore(Path("cache"), key).folder


def test_a_plan_pins_its_language_model(publish):
    def plan(**given):
        source = EncoderSource(load_encoder(write_siglip("siglip")).key, WITHOUT_XLA)
        config = Config(decoder="pretrained", language_model=NAME, **given)
        return planned(config, read(None), source, None)

    home, digests = Path("hub/models--someone--small"), {}
    (home / "refs").mkdir(parents=True)
    for seed, revision in enumerate((OLD, NEW)):
        folder = write_language_model(home / "snapshots" / revision, seed=seed)
        (home / "refs/main").write_text(revision)
        assert plan().language_revision == revision
        digests[revision] = LanguageModel(folder).digest.tobytes()
    pinned = plan(language_revision=OLD).language_revision
    assert LanguageModel(NAME, revision=pinned).digest.tobytes() == digests[OLD] != digests[NEW]


def test_a_run_loads_the_revision_that_it_recorded(publish):
    publish(OLD)
    first = load_encoder(NAME)
    publish(NEW, seed=1)
    key = stored_key(json.loads(json.dumps(dataclasses.asdict(first.key))))
    again = EncoderSource(key, WITHOUT_XLA).encoder("float32")
    assert again.key == first.key and key.revision == OLD
    assert model_file(NAME, "config.json").parent.name == NEW
    assert store_of(key) == store_of(EncoderKey(NAME, key.weights, 8))


def test_a_preprocessor_that_cannot_be_fetched_is_an_error(publish):
    publish(OLD, preprocessor=None)
    with pytest.raises(LynError, match=r"cannot download or load preprocessor_config\.json"):
        load_encoder(NAME)


def test_other_scaling_or_resizing_is_another_store(capsys):
    usual = load_encoder(write_siglip("usual"))
    lacking = load_encoder(write_siglip("lacking", preprocessor=None))
    assert "no preprocessor_config.json" in capsys.readouterr().err
    np.testing.assert_array_equal(lacking.encode(PIXELS), usual.encode(PIXELS))

    # A run that has no record of revisions used ImageNet's scaling there, and keeps to it.
    saved = {"name": lacking.key.name, "weights": usual.key.weights, "size": 8}
    older = EncoderSource(stored_key(saved), WITHOUT_XLA)
    given = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225], "resample": 2}
    other = load_encoder(write_siglip("other", preprocessor=given))
    np.testing.assert_array_equal(older.encoder("float32").encode(PIXELS), other.encode(PIXELS))
    assert (older.key.resizing, other.key.resizing) == ("bicubic", "bilinear")
    assert len({store_of(key) for key in (usual.key, older.key, other.key)}) == 3


def test_a_siglip_that_cannot_be_loaded_says_why():
    with pytest.raises(LynError, match="NaFlex"):
        load_encoder(write_siglip("flexible", kind="siglip2"))
    sharded = write_siglip("sharded")
    shutil.move("sharded/model.safetensors", "sharded/model-00001-of-00002.safetensors")
    with pytest.raises(LynError, match="not in shards"):
        load_encoder(sharded)
