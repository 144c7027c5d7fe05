"""The training captions that decoding consults, and what of them is not particular to a picture."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lyn_tf.captions.decoding.rules import FIRST_WORD
from lyn_tf.methods.centres import distinct_rows
from lyn_tf.runs import Run

MOST_IMAGES, CAPTIONS_AN_IMAGE = 50_000, 5
# Where examples are withheld, a word or a phrase is kept only if this many pictures have it.
FEWEST_SHARING = 3

Corpus = Sequence[Sequence[Sequence[int]]]  # each image's captions


def training_corpus(run: Run) -> tuple[np.ndarray, Corpus]:
    """The numbers of the images that are consulted, and their captions.

    If the run withholds its examples, copies of a picture are left out, so that it counts once.
    """
    examples, encode = run.training_examples, run.vocabulary.encode
    images = np.linspace(0, len(examples) - 1, min(MOST_IMAGES, len(examples))).astype(int)
    if run.withholds_examples and examples:
        images = images[np.sort(distinct_rows(run.training_vectors()[images])[0])]
    return images, [list(map(encode, examples[n].annotations[:CAPTIONS_AN_IMAGE])) for n in images]


def shared_phrases(corpus: Corpus, lengths: Sequence[int]) -> list[tuple[int, ...]]:
    """The runs of so many known words that enough pictures have, the commonest first."""
    pictures: Counter[tuple[int, ...]] = Counter()
    for own in corpus:
        runs = (
            each[at : at + n] for each in own for n in lengths for at in range(len(each) - n + 1)
        )
        pictures.update(set(map(tuple, runs)))
    shared = (
        p for p, count in pictures.items() if count >= FEWEST_SHARING and min(p) >= FIRST_WORD
    )
    return sorted(shared, key=lambda phrase: (-pictures[phrase], phrase))
