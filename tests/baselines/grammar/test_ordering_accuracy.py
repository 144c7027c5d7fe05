"""What all the models promise, and that their accuracy is measured without a leak."""

import random
from itertools import permutations

import numpy as np
import pytest
from baselines.grammar.samples import phrase, ranked_texts, sentences, trained

from lyn_tf.baselines.grammar.corpus import read_corpus
from lyn_tf.baselines.grammar.ordering import DEFAULT, ORDERERS
from lyn_tf.baselines.grammar.ordering.accuracy import (
    accuracy,
    chance,
    cross_validation,
    held_out_credits,
)
from lyn_tf.baselines.grammar.ordering.classes import ClassOrderer
from lyn_tf.baselines.grammar.ordering.phrases import Phrase, phrases_of

KINDS = list(ORDERERS.values())


@pytest.fixture(scope="module", params=ORDERERS)
def model(request):
    """It has never seen "big" and "red" together."""
    texts = [text for text in ranked_texts() if not {"big", "red"} <= set(text.split())]
    return trained(ORDERERS[request.param], texts)


def test_an_unseen_combination_is_ordered_and_keeps_its_spelling(model):
    assert model.sort(["wooden", "RED", "Big"], "Box") == [("Big", "RED", "wooden")]
    assert sorted(model.sort(["red", "big", "Big"], "box")[0]) == ["Big", "big", "red"]
    assert model.sort(["red"]) == [("red",)]


@pytest.mark.parametrize("words", ["big red old", "zig qux", "big big zig", "Red red qux vex"])
def test_the_order_given_plays_no_part(model, words):
    orders = sorted(set(permutations(words.split())))
    assert len({tuple(model.sort(order, "box")) for order in orders}) == 1
    # So one phrase's worth of credit is shared among all the orders that could have been true.
    phrases = [Phrase(order, "box") for order in set(permutations(words.lower().split()))]
    assert model.credits(phrases).sum() == pytest.approx(1)
    assert chance(phrases) == pytest.approx([1 / len(phrases)] * len(phrases))


def test_a_tie_earns_its_share(model):
    texts = ["qqq zzz box", "zzz qqq box", "qqq zzz xxx box", "big red box", "red big box"]
    assert model.credits(list(map(phrase, texts))) == pytest.approx([1 / 2, 1 / 2, 1 / 6, 1, 0])


@pytest.mark.parametrize("kind", KINDS)
def test_one_phrase_is_enough_to_train_on(kind):
    assert ("big", "red") in trained(kind, ["big red box"]).sort(["red", "big"], "box")


def test_accuracy_by_token_and_by_type():
    phrases = list(map(phrase, ["a b n"] * 3 + ["c d n"]))
    found = accuracy(phrases, np.array([1, 1, 1, 0.5]))
    assert (found["accuracy"], found["by_type"]) == pytest.approx((3.5 / 4, 1.5 / 2))
    assert 0.5 <= found["low"] < found["accuracy"] < found["high"] <= 1


def test_each_sentence_is_held_out_once_and_each_fold_has_phrases():
    text = sentences([f"noun{at}" for at in range(9)] + [f"a{at} b n" for at in range(7)] + ["end"])
    splits = list(cross_validation(text, 3))
    assert [each for _, test in splits for each in test] == text
    assert [len(phrases_of(test)) for _, test in splits] == [2, 2, 3]
    assert all(sorted(training + test) == sorted(text) for training, test in splits)


def test_a_fold_learns_nothing_from_itself():
    texts = ["a b n", "a b n", "c d n", "c d n", "big red n", "big old n", "big red n", "red big n"]
    found = held_out_credits([ClassOrderer], cross_validation(sentences(texts), 4), 4)
    # Two folds have unseen words. The third learns "big" in both places, and the last in one.
    assert found["class"].tolist() == [0.5] * 6 + [1, 0]


def test_text_in_random_order_is_predicted_by_chance_alone():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(300)]
    text = sentences(" ".join([*rng.sample(words, 2), "box"]) for _ in range(400))
    for name, credits in held_out_credits(KINDS, cross_validation(text, 2), 2).items():
        assert credits.mean() == pytest.approx(0.5, abs=0.07), name


@pytest.mark.slow
def test_on_the_treebanks_all_beat_chance_and_the_default_is_best(real_data):
    training, test = (
        [each for path in sorted(real_data.glob(pattern)) for each in read_corpus(path)]
        for pattern in ("treebanks/*-train.conllu.gz", "treebanks/*-dev.conllu.gz")
    )
    assert (len(phrases_of(training)), len(phrases_of(test))) == (3170, 426)
    found = {k: own.mean() for k, own in held_out_credits(KINDS, [(training, test)], 1).items()}
    assert min(found.values()) > chance(phrases_of(test)).mean() + 0.15
    assert found[DEFAULT] == max(found.values()) > 0.75
