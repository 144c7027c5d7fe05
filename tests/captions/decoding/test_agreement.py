import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.agreement import Agreement
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics.cider import Cider


def test_agreement_is_the_sum_of_pairwise_cider():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(list("abcdefghijkl"), n)) for n in rng.integers(0, 14, 60)]
    corpus = [texts[start : start + 2] for start in range(0, 60, 2)]
    groups = [rng.permutation(60)[:size] for size in (25, 1, 9)]
    sentences = [[tokenize(texts[place]) for place in group] for group in groups]
    pairs = Cider([list(map(tokenize, own)) for own in corpus]).pairwise(sentences, sentences)
    expected = np.concatenate([matrix.sum(1) - matrix.diagonal() for matrix in pairs])
    found = Agreement(corpus)(tf.constant(np.concatenate(groups)), np.repeat(range(3), (25, 1, 9)))
    assert expected.max() > 1
    np.testing.assert_allclose(found, expected, atol=1e-4)
