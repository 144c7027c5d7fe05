import numpy as np
import tensorflow as tf

from lyn_tf import load
from lyn_tf.datasets.scenes import scene
from lyn_tf.decoding.consensus import choose
from lyn_tf.decoding.lists import Listed
from lyn_tf.decoding.overlap import Overlap
from lyn_tf.decoding.rules import IMPOSSIBLE
from lyn_tf.metrics.cider import Cider
from lyn_tf.text import END


def test_overlap_is_pairwise_cider():
    chance = np.random.default_rng(0)
    lengths = chance.integers(0, 14, 90)
    ids = chance.integers(4, 13, (90, 14)) * (np.arange(14) < lengths[:, None])
    words = [[str(word) for word in row if word] for row in ids]
    corpus = [words[start : start + 2] for start in range(0, 60, 2)]
    (expected,) = Cider(corpus).pairwise([words[50:70]], [words[70:]])
    overlap = Overlap(ids[:60].reshape(30, 2, 14))
    ids[range(90), lengths] = END
    found = overlap(tf.constant(ids[50:]), slice(20), slice(20, None))
    assert expected.max() > 1
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_each_choice_adds_most_to_the_expected_best_and_copies_are_left_out():
    chance = np.random.default_rng(0)
    words = np.array([chance.permutation(12) + 4, [4, 5, 6] * 4], np.int32)
    scores, verdicts = -chance.random((2, 12), "f"), chance.random((2, 12, 40), "f")
    found = choose(Listed(tf.constant(words[..., None]), scores).distinct(), verdicts, 5)
    for image, count in enumerate((12, 3)):
        chosen = []
        for _ in range(min(5, count)):
            free = (place for place in range(count) if place not in chosen)
            chosen.append(max(free, key=lambda c: verdicts[image, [*chosen, c]].max(0).mean()))
        empty = 5 - len(chosen)
        assert found.tokens[image, :, 0].numpy().tolist() == [*words[image, chosen], *[0] * empty]
        assert found.scores[image].numpy().tolist() == [
            *scores[image, chosen],
            *[IMPOSSIBLE] * empty,
        ]


def test_a_run_decodes_each_way_and_scores_keep_their_meaning(tiny):
    image, scores, lists = [scene("new").draw()], {}, set()
    for options in [{}, {"decoding": "beam"}, {"decoding": "sample", "top_k": 3, "top_p": 0.9}]:
        (found,) = load(tiny, beam_size=40, **options).predict(image)
        lists.add(found.captions)
        for caption, score in zip(found.captions, found.scores, strict=True):
            assert abs(scores.setdefault(caption, score) - score) < 1e-3
    assert len(lists) == 3 and len(scores) < sum(map(len, lists))
