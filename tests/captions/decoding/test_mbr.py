import numpy as np
import tensorflow as tf

from lyn_tf import load
from lyn_tf.captions.decoding.hypotheses import Hypotheses
from lyn_tf.captions.decoding.mbr import (
    DOUBT_WEIGHT,
    SCORE_WEIGHT,
    greedy_list,
    trust,
    without_unlikely,
)
from lyn_tf.captions.decoding.rules import IMPOSSIBLE
from lyn_tf.captions.decoding.utility import CiderUtility
from lyn_tf.data.scenes import scene
from lyn_tf.data.text import END
from lyn_tf.evaluation.metrics.cider import Cider


def test_overlap_is_pairwise_cider():
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 14, 90)
    ids = rng.integers(4, 13, (90, 14)) * (np.arange(14) < lengths[:, None])
    words = [[str(word) for word in row if word] for row in ids]
    corpus = [words[start : start + 2] for start in range(0, 60, 2)]
    (expected,) = Cider(corpus).pairwise([words[50:70]], [words[70:]])
    overlap = CiderUtility(ids[:60].reshape(30, 2, 14))
    ids[range(90), lengths] = END
    found = overlap(tf.constant(ids[50:]), slice(20), slice(20, None))
    assert expected.max() > 1
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_trust_falls_with_each_content_word_that_the_picture_does_not_support():
    tokens = tf.constant([[[4, 5, END, 0], [6, 7, 5, END], [4, 7, END, 0]]])
    match, content = np.array([[0, 0, 0, 0, 3, 1.5, -1, -4]], "f"), np.isin(range(8), [4, 5, 6])
    scores = np.array([[-2, -5, 0]], "f")
    found = trust(Hypotheses(tokens, scores), match, content.astype("f"))
    expected = np.exp(SCORE_WEIGHT * scores - DOUBT_WEIGHT * np.array([0.5, 3.5, 0]))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def chosen_by_hand(captions, verdicts, count):
    phrases = [[tuple(row[at : at + 4]) for at in range(len(row) - 3)] for row in captions]
    chosen = []

    def gain(place):
        before = verdicts[chosen].max(0, initial=0).sum()
        new = [each for each in phrases[place] if all(each not in phrases[c] for c in chosen)]
        share = (len(new) + 1) / (len(phrases[place]) + 1)
        return (verdicts[[*chosen, place]].max(0).sum() - before) * share**0.5

    for _ in range(count):
        free = [c for c in range(len(captions)) if c not in chosen]
        free = [c for c in free if captions.index(captions[c]) == c]
        chosen += [max(free, key=gain)] if free else []
    return chosen


def test_each_choice_adds_most_in_new_words_and_copies_are_left_out():
    rng = np.random.default_rng(0)
    varied = [rng.integers(4, 6, length).tolist() for length in rng.integers(2, 10, 12)]
    captions = [varied, [[4], [5], [6]] * 4]
    tokens = np.array([[[*row, END, *[0] * 9][:10] for row in own] for own in captions], np.int32)
    scores, verdicts = -rng.random((2, 12), "f"), rng.random((2, 12, 40), "f")
    found = greedy_list(Hypotheses(tf.constant(tokens), scores).distinct(), verdicts, 6)
    for image, own in enumerate(captions):
        chosen = chosen_by_hand(own, verdicts[image], 6)
        np.testing.assert_array_equal(found.tokens[image, : len(chosen)], tokens[image, chosen])
        assert not found.tokens[image, len(chosen) :].numpy().any()
        empty = [IMPOSSIBLE] * (6 - len(chosen))
        assert found.scores[image].numpy().tolist() == [*scores[image, chosen], *empty]
    without_phrases = chosen_by_hand([[place] for place in range(12)], verdicts[0], 6)
    assert chosen_by_hand(varied, verdicts[0], 6) != without_phrases


def test_a_longer_draw_may_be_less_probable():
    def listed(*rows):
        tokens = [[4] * words + [END] + [0] * (9 - words) for words, _ in rows]
        return Hypotheses(tf.constant([tokens]), tf.constant([[score for _, score in rows]]))

    beams = listed((8, -6.0), (4, -5.0))
    draws = listed((4, -13.9), (4, -14.1), (8, -15.9), (8, -16.1), (2, -13.1))
    assert without_unlikely(draws, beams).exists().numpy().tolist() == [
        [True, False, True, False, False]
    ]


def test_a_run_decodes_each_way_and_scores_keep_their_meaning(tiny):
    image, scores, lists = [scene("new").draw()], {}, set()
    for options in [{}, {"decoding": "beam"}, {"decoding": "sample", "top_k": 3, "top_p": 0.9}]:
        (found,) = load(tiny, beam_size=40, **options).predict(image)
        lists.add(found.captions)
        for caption, score in zip(found.captions, found.scores, strict=True):
            assert abs(scores.setdefault(caption, score) - score) < 1e-3
    assert len(lists) == 3 and len(scores) < sum(map(len, lists))
