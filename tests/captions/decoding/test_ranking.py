import numpy as np
import pytest
from helpers import ragged_features, random_captioner

from lyn_tf.captions.decoding.beam import BeamSearch
from lyn_tf.captions.decoding.rules import Rules
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.data.text import END, Vocabulary
from lyn_tf.methods.protocol import nll


@pytest.mark.parametrize(
    ("options", "common"), [({"word_prior": True}, 6), ({"attention": "additive"}, 320)]
)
def test_the_top_of_a_pool_is_that_of_scoring_every_pair(options, common, monkeypatch):
    monkeypatch.setattr("lyn_tf.captions.ranker.COMMON_WORDS", common)
    rng = np.random.default_rng(0)
    vocabulary = Vocabulary.build(["a b c d e f"], 1)
    # The pool has repeats, an empty caption, prefixes of other captions and an unknown word.
    pool = [" ".join(rng.choice(list("abcdefz"), rng.integers(0, 9))) for _ in range(3000)]
    features = ragged_features(rng, 3)
    model = random_captioner(len(vocabulary), **options)
    system = CaptionPredictor(model, vocabulary, BeamSearch(1, Rules(5)))
    labels = [[*vocabulary.encode(text), END] for text in pool]
    losses = system.teacher_force(features, range(3), [labels] * 3)["loss"].sum(-1)

    for k in (100, 4000):
        for places, loss in zip(system.rank(features, pool, k), losses, strict=True):
            assert len(set(places)) == min(k, len(pool))
            np.testing.assert_allclose(loss[places], np.sort(loss)[:k], atol=1e-4)

    # Alone and together, captions on both sides of the 100th are placed as the whole ranking does.
    monkeypatch.setattr("lyn_tf.captions.decoding.ranking.ROUND", 48)
    monkeypatch.setattr("lyn_tf.captions.decoding.ranking.EARLY_ROUND", 16)
    distinct, first = np.unique(pool, return_index=True)
    order = np.argsort(losses[:, first], axis=1)
    for ranks in ([0], [99], [100], [500], [3, 98, 101, 900], []):
        given = order[:, ranks].tolist()
        for own, top in zip(given, system.rank(features, distinct, 100, given), strict=True):
            assert [place in top for place in own] == [rank < 100 for rank in ranks]

    tokens = 3 * sum(map(len, labels))
    assert nll(system, features, [pool] * 3) == pytest.approx(losses.sum() / tokens, rel=1e-5)
