import keras
import pytest

from lyn_tf.captions.adaptive import decoder
from lyn_tf.captions.adaptive.decoder import AdaptiveDecoder
from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.runs.weights import by_path

SIZES = {"words": 9, "width": 4, "units": 4}


def test_a_checkpoints_keys_outlast_the_names_of_classes(monkeypatch):
    before = by_path(AdaptiveDecoder(word_prior=True, **SIZES)).keys()
    monkeypatch.setattr(decoder, "WordPrior", type("Renamed", (WordPrior,), {}))
    assert by_path(AdaptiveDecoder(word_prior=True, **SIZES)).keys() == before
    assert {"embedding", "WordPrior/vectors"} <= before


@pytest.mark.parametrize(("name", "fault"), [(None, "no name"), ("same", "of one name")])
def test_layers_that_a_checkpoint_could_not_tell_apart_are_refused(name, fault):
    model = keras.Model()
    model.parts = [keras.layers.Dense(2, name=name) for _ in range(2)]
    for layer in model.parts:
        layer.build((None, 2))
    with pytest.raises(ValueError, match=fault):
        by_path(model)
