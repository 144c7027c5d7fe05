import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider as TheirCider
from pycocoevalcap.rouge.rouge import Rouge

from lyn_tf.core.errors import LynError
from lyn_tf.data.tasks import CAPTION_METRICS
from lyn_tf.data.text import tokenize
from lyn_tf.evaluation.metrics import score_captions
from lyn_tf.evaluation.metrics.cider import Cider
from lyn_tf.evaluation.metrics.table import format_scores

WITHOUT_JAVA = [key for key in CAPTION_METRICS if not key.endswith(("meteor", "spice"))]


def assert_equal_to_pycocoevalcap(lists, references):
    scores = score_captions(lists, references, WITHOUT_JAVA)
    truths = {name: [" ".join(tokenize(t)) for t in references[name]] for name in lists}
    ranks = [
        {name: [" ".join(tokenize(texts[rank % len(texts)]))] for name, texts in lists.items()}
        for rank in range(max(map(len, lists.values())))
    ]
    ciders = np.stack([TheirCider().compute_score(truths, rank)[1] for rank in ranks])
    expected = {
        "rouge_l": Rouge().compute_score(truths, ranks[0]),
        "cider": (ciders[0].mean(), ciders[0]),
        "oracle_cider": (ciders.max(axis=0).mean(), ciders.max(axis=0)),
    }
    for n, both in enumerate(zip(*Bleu().compute_score(truths, ranks[0], 0), strict=True), 1):
        expected[f"bleu_{n}"] = both
    for key, (whole, each) in expected.items():
        assert scores.values[key] == pytest.approx(whole, abs=1e-9), key
        ours = [scores.per_image[name][key] for name in lists]
        assert ours == pytest.approx(list(each), abs=1e-9), key
    sentences = [rank[name][0].split() for rank in ranks for name in lists]
    grams = {tuple(words[i : i + 4]) for words in sentences for i in range(len(words) - 3)}
    assert scores.values["distinct_4grams"] == len(grams)


def texts(least):
    words = st.lists(st.sampled_from(["a", "dog", "cat", "runs", "1 1/2"]), min_size=least)
    return st.lists(words.map(" ".join), min_size=1, max_size=4)


@given(st.lists(st.tuples(texts(0), texts(1), st.booleans()), min_size=1, max_size=6))
def test_small_sets_equal_pycocoevalcap(images):
    lists = {str(i): captions for i, (captions, _, _) in enumerate(images)}
    references = {str(i): truths + ["..."] * empty for i, (_, truths, empty) in enumerate(images)}
    assert_equal_to_pycocoevalcap(lists, references)


def test_flickr8k_equals_pycocoevalcap(real_data):
    lines = (real_data / "flickr8k/Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    captions = [line.split("\t")[1] for line in lines]
    rng = random.Random(0)
    lists = {str(i): [captions[i], *rng.sample(captions, 2)] for i in range(0, 2500, 5)}
    for each in lists.values():
        rng.shuffle(each)
    # Half of the references belong to images that are not scored, and must not count.
    references = {str(i): captions[i + 1 : i + 5] for i in range(0, 5000, 5)}
    assert_equal_to_pycocoevalcap(lists, references)


REFERENCES = {"a": ["A dog runs on the grass."], "b": ["Two cats sleep in a box."]}


def test_only_the_first_twenty_count():
    def oracle(rank):
        lists = {"a": ["nothing"] * rank + REFERENCES["a"], "b": []}
        return score_captions(lists, REFERENCES, ["oracle_cider"]).values

    assert oracle(19) == {"oracle_cider": pytest.approx(5)}
    assert oracle(20) == {"oracle_cider": 0}


def test_text_without_spaces_gets_partial_credit():
    references = {"a": ["一只狗在草地上跑。"], "b": ["两只猫睡在盒子里。"]}
    lists = {"a": ["一只狗在草地上玩"], "b": ["两只猫睡在床上"]}
    values = score_captions(lists, references, WITHOUT_JAVA).values
    assert 0.4 < values["bleu_4"] < 1 and 0.4 < values["rouge_l"] < 1 and 4 < values["cider"] < 10


def test_other_references_are_weighed_by_the_corpus():
    rng = random.Random(0)

    def group(size, words):
        return [rng.choices(words, k=rng.randint(1, 9)) for _ in range(size)]

    corpus = [group(3, "abcdef") for _ in range(8)]
    candidates = [group(size, "abcdxy") for size in (4, 0, 2)]
    cider = Cider(corpus)
    expected = cider.pairwise(candidates + [[]] * 5)[:3]
    for ours, theirs in zip(cider.pairwise(candidates, corpus[:3]), expected, strict=True):
        np.testing.assert_allclose(ours, theirs)
    assert expected[0].shape == (4, 3) and expected[0].any()

    # Words that the corpus lacks match themselves, and not each other.
    matrix = cider.pairwise([[list("wxyz")]], [[list("wxyz"), list("stuv")]])[0]
    np.testing.assert_allclose(matrix, [[10, 0]])


@pytest.mark.parametrize(
    ("lists", "metrics", "message"),
    [
        ({}, ["cider"], "no captions"),
        ({"c": ["x"]}, ["cider"], "'c' has no references"),
        ({"a": "a dog"}, ["cider"], "in place of a list"),
        ({"a": ["x"]}, ["cidre"], "did you mean cider"),
    ],
)
def test_mistakes_are_named(lists, metrics, message):
    with pytest.raises(LynError, match=message):
        score_captions(lists, REFERENCES, metrics)


def test_table():
    values = {"cider": 0.51234, "count": 7316, "x": None, "y": None}
    assert format_scores(values, {"x": "why", "y": "why"}).splitlines() == [
        "cider  0.5123",
        "count   7,316",
        "x           -",
        "y           -",
        "No x, y: why",
    ]


def test_unsupported_words_are_the_content_words_of_no_reference():
    lists = {"a": ["A dog is near the red car.", "never scored"], "b": ["a man in a on"]}
    references = {"a": ["a dog runs", "a red dog"], "b": ["The man sits."]}
    scores = score_captions(lists, references, ["unsupported_words"])
    assert [each["unsupported_words"] for each in scores.per_image.values()] == [1 / 3, 0]
    assert scores.values == {"unsupported_words": 1 / 6, "reference_unsupported_words": 1 / 2}
    alone = score_captions({"b": lists["b"]}, {"b": references["b"]}, ["unsupported_words"])
    assert "two references" in alone.unavailable["reference_unsupported_words"]
