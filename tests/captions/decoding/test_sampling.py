from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from helpers import obeys, ragged_features, random_captioner

from lyn_tf.captions.decoding.rules import Rules, open_words
from lyn_tf.captions.decoding.sampling import Sampler, Sampling
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.data.text import Vocabulary

SHARES = np.array([0.1, 0.1, 0.1, 0.1, 0.3, 0.15, 0.1, 0.05], np.float32)  # four are no words


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [6, 3, 2, 1]),
        ({"temperature": 0.5}, [36, 9, 4, 1]),
        ({"top_k": 3}, [6, 3, 2, 0]),
        ({"top_p": 0.6}, [6, 3, 0, 0]),
        ({"top_k": 3, "top_p": 0.52}, [1, 0, 0, 0]),
    ],
)
def test_words_are_drawn_in_proportion(options, weights):
    def step(image, words, rows, state):
        return tf.tile(np.log(SHARES)[None], [tf.size(words), 1]), tf.gather(state, rows)

    sampler = Sampler(1, rules=Rules(1), **options)
    tokens, scores = Sampling(8000, sampler, 0).draw(step, tf.zeros([1, 1]), 1)
    counts, expected = Counter(tokens.numpy()[0, :, 0]), np.array(weights) / sum(weights)
    assert counts.keys() == set(4 + np.flatnonzero(weights))
    np.testing.assert_allclose([counts[4 + n] / 8000 for n in range(4)], expected, atol=0.015)
    np.testing.assert_allclose(scores[0], np.log(0.1 * SHARES[tokens[0, :, 0]]), atol=1e-5)


def test_a_drawn_list_keeps_the_rules_and_does_not_depend_on_the_batch():
    vocabulary, rules = Vocabulary.build(["a b c d"], 1), Rules(9, 2, 2, (4, 5))
    features = ragged_features(np.random.default_rng(0), 4)
    draws = Sampling(30, Sampler(9, 2.0, rules=rules), 0)
    system = CaptionPredictor(random_captioner(len(vocabulary)), vocabulary, draws)
    for image, found in enumerate(system.predict(features)):
        assert len(set(found.captions)) == len(found.captions) > 10
        assert all(obeys(vocabulary.encode(text), rules) for text in found.captions)
        assert found.captions == system.predict(features.take([image]))[0].captions
        copies = features.take([image] * len(found.captions))
        losses, _ = system.losses(copies, [[text] for text in found.captions])
        np.testing.assert_allclose(found.scores, np.sort(-losses)[::-1], atol=1e-4)


def test_draws_end_at_different_lengths_in_a_graph_with_a_fixed_batch_size():
    def step(image, words, rows, state):
        return tf.tile(np.log(SHARES)[None], [tf.size(words), 1]), tf.gather(state, rows)

    def draw(state):
        return Sampling(10, Sampler(9, rules=Rules(9)), 0).draw(step, state, tf.shape(state)[0])

    expected, found = draw(tf.zeros([3, 1])), tf.function(draw)(tf.zeros([3, 1]))
    assert len(set(np.count_nonzero(expected.tokens[0], 1))) > 1
    np.testing.assert_array_equal(found.tokens, expected.tokens)


def test_open_words_are_common_and_never_last():
    assert open_words([[4, 5, 6]] * 60 + [[7, 4, 5]] * 3) == (4,)
