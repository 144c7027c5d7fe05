import pytest
from pycocoevalcap.bleu.bleu import Bleu

from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.evaluation.metrics.diversity import language, list_diversity, mutual_bleu, self_cider

DOG, CAT, BED = "one dog runs on grass", "two cats sleep in boxes", "a bed and a bed"
CIDER = Cider([[text.split()] for text in (DOG, CAT, BED)])


def split(*texts):
    return [text.split() for text in texts]


def test_language():
    assert language(split(DOG, DOG, BED, ""), {tuple(DOG.split())}) == {
        "unique": 0.75,
        "seen_in_training": 0.5,
        "repeats_a_phrase": 0.25,
        "length": 3.75,
        "vocabulary": 8,
    }
    assert language(split(DOG), None)["seen_in_training"] is None


def test_distinct_ngrams_are_counted_within_each_list():
    found = list_diversity([split(DOG, DOG), split(DOG, CAT), split(BED)], CIDER)
    assert found["distinct_1"] == pytest.approx((5 / 10 + 10 / 10) / 2)
    assert found["distinct_2"] == pytest.approx((4 / 10 + 8 / 10) / 2)
    assert found["distinct_4grams"] == 6


def test_lists_of_one_have_no_diversity_within():
    found = list_diversity([split(DOG), split(CAT)], CIDER)
    assert (found["list_length"], found["mbleu_4"], found["self_cider"]) == (1, None, None)


def test_mutual_bleu_is_pycocoevalcaps_against_the_other_captions():
    texts = [DOG, "one dog runs on sand today", "a dog runs on grass"]
    others = {n: [other for other in texts if other != text] for n, text in enumerate(texts)}
    expected, _ = Bleu().compute_score(others, {n: [t] for n, t in enumerate(texts)}, verbose=0)
    assert mutual_bleu([split(*texts)]) == pytest.approx(expected[3])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [((DOG, DOG, DOG), 0), ((DOG, CAT, BED), 1), ((DOG, DOG, CAT, CAT), 0.5), (("", ""), 0)],
)
def test_self_cider(texts, expected):
    assert self_cider([split(*texts)], CIDER) == pytest.approx(expected)
