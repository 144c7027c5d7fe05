"""A very small SigLIP, in a folder and in a Hugging Face cache that has no network."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from published import write_siglip

from lyn_tf.core.errors import LynError
from lyn_tf.pretrained.encoders import EncoderKey, load_encoder, stored_key
from lyn_tf.pretrained.hub import model_file
from lyn_tf.pretrained.source import EncoderSource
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


def store_of(key):
    return FeatureStore(Path("cache"), key).folder


def test_a_run_loads_the_revision_that_it_recorded(publish):
    publish(OLD)
    first = load_encoder(NAME)
    publish(NEW, seed=1)
    key = stored_key(json.loads(json.dumps(dataclasses.asdict(first.key))))
    again = EncoderSource(key, xla=False).encoder("float32")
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
    older = EncoderSource(stored_key(saved), xla=False)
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
