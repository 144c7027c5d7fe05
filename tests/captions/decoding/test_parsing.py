import numpy as np
import tensorflow as tf

from lyn_tf.captions.decoding.graph_text import parse
from lyn_tf.data.sources import read
from lyn_tf.data.text import END, Vocabulary


def parsed(texts, vocabulary):
    return [row[: row.index(END)] for row in parse(tf.constant(texts), vocabulary).numpy().tolist()]


def test_the_graph_reads_text_as_the_vocabulary_does():
    texts = [
        "A black-and-white dog's ball isn't here, Mr. Smith.",
        'Two "ÉLÈVES" (aged 10) pay $3.50; they cannot stay... Why?',
        "The dogs' bowls , 1,000 of them , don’t\tshine .",
        "一个红色的图形。",
        "",
    ]
    vocabulary = Vocabulary.build(texts, 1)
    texts += ["a zebra, unseen!", *(vocabulary.decode(vocabulary.encode(t)) for t in texts)]
    assert parsed(texts, vocabulary) == list(map(vocabulary.encode, texts))


def test_it_agrees_on_nearly_all_real_captions(real_data):
    texts = [text for e in read(real_data / "flickr8k").examples for text in e.annotations]
    vocabulary = Vocabulary.build(texts, 3)
    pairs = zip(parsed(texts, vocabulary), map(vocabulary.encode, texts), strict=True)
    assert np.mean([ours == theirs for ours, theirs in pairs]) > 0.998
