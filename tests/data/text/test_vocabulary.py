import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyn_tf.core.errors import LynError
from lyn_tf.data.text import END, PAD, START, UNKNOWN, Vocabulary, tokenize


@pytest.mark.parametrize(
    "text",
    [
        "The dog's owner doesn't know I'm in New York.",
        "You cannot say we can see it is not gonna rain.",
        "A sign (red) offers 50% off $5 and £3 [sic].",
        "Is that an iPhone?",
        "iPhones lie on a black-and-white table.",
        "a dog on 1 1/2 legs",
        "一只dog在草地上跑。",
        "สุนัขวิ่ง",
        "एक कुत्ता दौड़ रहा है।",
    ],
)
def test_text_comes_back_as_written(text):
    vocabulary = Vocabulary.build([text], 1)
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_case_and_ending_follow_most_texts():
    texts = ["Dogs see NASA .", "Two dogs in Paris .", "Red dogs in Paris", "I see paris ."]
    vocabulary = Vocabulary.build(texts, 1)
    written = vocabulary.decode(vocabulary.encode("TWO RED DOGS i see nasa in paris"))
    assert written == "Two red dogs I see NASA in Paris."

    vocabulary = Vocabulary.build(["a dog", "a cat", "A cow."], 1)
    assert vocabulary.decode(vocabulary.encode("A cow.")) == "a cow"


def test_rare_words_are_unknown_and_frequent_ones_come_first():
    vocabulary = Vocabulary.build(["b a c", "b a", "b"], 2)
    assert len(vocabulary) == 6
    assert vocabulary.encode("b a c z") == [4, 5, UNKNOWN, UNKNOWN]


def test_no_text_is_a_special():
    text = "<pad> <start> <end> <unk>"
    assert min(Vocabulary.build([text], 1).encode(text)) > UNKNOWN
    assert Vocabulary.build(["dog"], 1).encode(text) == [UNKNOWN] * 4


def test_decoding_stops_at_the_end():
    vocabulary = Vocabulary.build(["A dog."], 1)
    a, dog = vocabulary.encode("a dog")
    assert vocabulary.decode(np.array([START, a, dog, END, dog])) == "A dog."
    assert vocabulary.decode([dog, PAD, a]) == "Dog."
    assert vocabulary.decode([END]) == ""


MIXED = Vocabulary.build(["The dog's (big) bone cannot cost $5.", "A 狗 isn't in Paris."], 1)


@given(st.lists(st.integers(UNKNOWN, len(MIXED) - 1), min_size=1))
def test_decoding_is_a_look_up_in_the_public_tables(ids):
    text = MIXED.first_forms[ids[0]]
    for before, index in itertools.pairwise(ids):
        text += " " * (not MIXED.joins_right[before] and not MIXED.joins_left[index])
        text += MIXED.forms[index]
    assert MIXED.decode(ids) == text + MIXED.ending


@given(st.lists(st.text()))
def test_ids_travel_and_do_not_depend_on_the_order_of_texts(texts):
    built = Vocabulary.build(texts, 1)
    loaded = Vocabulary.from_json(json.loads(json.dumps(built.to_json())))
    assert vars(loaded) == vars(built) == vars(Vocabulary.build(reversed(texts), 1))


@pytest.mark.parametrize("damage", [{"forms": []}, {"tokens": None}])
def test_a_damaged_vocabulary_is_refused(damage):
    with pytest.raises(LynError, match="damaged"):
        Vocabulary.from_json(MIXED.to_json() | damage)


def test_decoded_flickr8k_scores_as_the_original(real_data):
    lines = (real_data / "flickr8k/Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    texts = [line.split("\t")[1] for line in lines]
    vocabulary = Vocabulary.build(texts, 1)
    changed = [
        tokenize(text)[-1]
        for text in texts
        if tokenize(vocabulary.decode(vocabulary.encode(text))) != tokenize(text)
    ]
    assert changed == ["st"]  # the final period makes an abbreviation of it
