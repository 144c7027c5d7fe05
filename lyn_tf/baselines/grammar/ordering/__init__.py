"""Prenominal modifier ordering: why it is "the big red ball", and not "the red big ball".

Two things are added to the published models: a lexicon of parts of speech, for modifiers too rare
to have a known place, and a margin for the alignment's perceptron.
"""

from lyn_tf.baselines.grammar.ordering.alignment import AlignmentOrderer
from lyn_tf.baselines.grammar.ordering.classes import ClassOrderer
from lyn_tf.baselines.grammar.ordering.hmm import HmmOrderer
from lyn_tf.baselines.grammar.ordering.ngram import NgramOrderer
from lyn_tf.baselines.grammar.ordering.orderer import Orderer

ORDERERS: dict[str, type[Orderer]] = {
    kind.name: kind for kind in (NgramOrderer, ClassOrderer, HmmOrderer, AlignmentOrderer)
}
DEFAULT = AlignmentOrderer.name  # the best on the treebanks' train and dev splits
