"""ROUGE-L (Lin 2004), as pycocoevalcap computes it."""

from collections.abc import Sequence

from lyn_tf.evaluation.metrics.ngrams import Sentence

BETA = 1.2


def rouge_l(candidate: Sentence, references: Sequence[Sentence]) -> float:
    """The F-measure of the best precision and the best recall of a longest common subsequence."""
    # pycocoevalcap reads an empty sentence as one empty word.
    candidate = candidate or [""]
    places: dict[str, int] = {}
    for index, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << index
    precision = recall = 0.0
    for reference in references:
        reference = reference or [""]
        common = _common_length(places, len(candidate), reference)
        precision = max(precision, common / len(candidate))
        recall = max(recall, common / len(reference))
    if not precision:
        return 0.0
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _common_length(places: dict[str, int], length: int, other: Sentence) -> int:
    """Holds a whole row of the usual table in one integer: a zero bit marks each step up."""
    row = ones = (1 << length) - 1
    for word in other:
        matches = row & places.get(word, 0)
        row = ((row + matches) | (row - matches)) & ones
    return length - row.bit_count()
