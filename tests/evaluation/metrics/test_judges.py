"""The judges must tell what CIDEr cannot. These tests download them."""

import numpy as np
import pytest

from lyn_tf import Config
from lyn_tf.data import sources
from lyn_tf.data.reading import Reading
from lyn_tf.evaluation.judges import as_sentences, judged

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def examples(real_data):
    return sources.read(str(real_data / "flickr8k"), Reading()).split("val")[:16]


def each(examples, texts, key):
    lists = {example.name: [text] for example, text in zip(examples, texts, strict=True)}
    scores = judged(examples, lists, [key], Config())
    assert not scores.unavailable
    return np.array([scores.per_image[name][key] for name in lists]), scores.values


def test_a_caption_is_more_fluent_than_its_words_shuffled(examples):
    texts = [example.annotations[0] for example in examples]
    shuffled = [" ".join(RNG.permutation(text.split())) for text in texts]
    (written, _), (salad, values) = (each(examples, t, "fluency") for t in (texts, shuffled))
    assert (written > salad).all() and values["reference_fluency"] > values["fluency"] + 1


def test_a_caption_matches_its_image_better_than_another_images_does(examples):
    texts = [example.annotations[0] for example in examples]
    others = texts[8:] + texts[:8]
    (own, _), (wrong, values) = (each(examples, t, "image_match") for t in (texts, others))
    assert (own > wrong).all() and values["reference_image_match"] > values["image_match"]


def test_the_judge_of_fluency_is_shown_where_sentences_end():
    assert as_sentences("a Dog , on grass .") == "A dog on grass."
    assert as_sentences("This is one dog. The dog is red.") == "This is one dog. The dog is red."
    assert as_sentences("Is that Mr. Lee?") == "Is that mr. lee?"
