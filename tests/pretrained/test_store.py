import dataclasses
import resource

import numpy as np
import pytest
from helpers import write_scenes

from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.pretrained.encoders import load_encoder
from lyn_tf.pretrained.extraction import encode_images, own_features
from lyn_tf.pretrained.image_encoder import ImageEncoder
from lyn_tf.pretrained.store import FeatureStore

ENCODER = load_encoder("builtin")
IMAGE_ENCODER = ImageEncoder(ENCODER, xla=False)


@pytest.fixture
def examples(tmp_path):
    names = write_scenes(tmp_path / "images", 12)
    return [Example(name, "train", ("x",), tmp_path / "images" / name) for name in names]


def encode(examples, cache, key=ENCODER.key):
    """Gives the rows, and how many images the store gained."""

    def stored():
        return sum(len(np.load(file)) for file in cache.rglob("contents.npy"))

    before = stored()
    features = encode_images(examples, FeatureStore(cache, key), lambda: IMAGE_ENCODER).features
    return np.stack([features.load(i) for i in range(len(features))]), stored() - before


def test_an_image_is_encoded_once_and_a_set_can_grow(examples, tmp_path):
    few, added = encode(examples[:5], tmp_path)
    assert added == 5
    everything, added = encode(examples[::-1], tmp_path)
    assert added == 7 and (everything[::-1][:5] == few).all()
    assert encode(examples, tmp_path)[1] == 0
    direct = np.stack(list(IMAGE_ENCODER([example.read for example in examples])))
    assert (everything[::-1] == direct).all()


def test_features_follow_content_and_not_names(examples, tmp_path):
    before, _ = encode(examples[:2], tmp_path)
    first, second = (example.read() for example in examples[:2])
    examples[0].image.write_bytes(second)
    examples[1].image.write_bytes(first)
    after, added = encode(examples[:2], tmp_path)
    assert added == 0 and (after == before[::-1]).all() and (after != before).any()


@pytest.mark.parametrize(
    "change",
    [{"weights": "x"}, {"size": 7}, {"precision": "bfloat16"}, {"view": "x"}, {"preprocessing": 0}],
)
def test_another_key_is_another_store(examples, tmp_path, change):
    encode(examples, tmp_path)
    assert encode(examples, tmp_path, dataclasses.replace(ENCODER.key, **change))[1] == 12


def test_an_interrupted_encoding_keeps_what_it_made(examples, tmp_path):
    def interrupted(loaders):
        yield from IMAGE_ENCODER(loaders[:4])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        encode_images(examples, FeatureStore(tmp_path, ENCODER.key), lambda: interrupted)
    assert encode(examples, tmp_path)[1] == 8


def test_a_store_opens_with_more_shards_than_the_soft_limit_of_open_files(tmp_path):
    store, contents = FeatureStore(tmp_path, ENCODER.key), [bytes([n] * 32) for n in range(200)]
    for content in contents:
        store.add([content], np.full((1, 2, 3), content[0]))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        features = FeatureStore(tmp_path, ENCODER.key).features(contents)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert features.vectors(range(200))[:, 0].tolist() == list(range(200))


def test_a_damaged_shard_is_made_again(examples, tmp_path):
    before, _ = encode(examples, tmp_path)
    (rows,) = tmp_path.rglob("rows.npy")
    rows.write_bytes(rows.read_bytes()[:1000])
    assert (encode(examples, tmp_path)[0] == before).all()


def test_unreadable_images_are_skipped_by_name(examples, tmp_path):
    examples[1].image.write_bytes(b"no picture")
    examples[9].image.unlink()
    store = FeatureStore(tmp_path, ENCODER.key)
    encoded = encode_images(examples, store, lambda: IMAGE_ENCODER)
    assert [entry.place for entry in encoded.skipped] == [examples[1].name, examples[9].name]
    (expected,) = IMAGE_ENCODER([examples[11].read])
    assert encoded.examples[-1] == examples[11] and (encoded.features.load(9) == expected).all()


@pytest.mark.parametrize(("bad", "cause"), [(np.ones(4), "4 wide"), (np.full(3, np.inf), "NaN")])
def test_the_users_features_are_checked(bad, cause):
    arrays = {"good": np.ones((2, 3)), "bad": bad}
    examples = [Example(name, "train", (), features=lambda a=a: a) for name, a in arrays.items()]
    with pytest.raises(LynError, match=f"of bad .*{cause}"):
        own_features(examples)
