"""Scores of captions and tags against references. The captions' figures are pycocoevalcap's.

The tokenizer departs from pycocoevalcap's on purpose in these cases:

- In scripts without spaces, each character is a token. Combining marks stay with their word or
  character, and text is normalized to NFC.
- Punctuation beyond ASCII is dropped, and unknown symbols such as ₹ are kept.
- Carriage returns, other line separators and no-break spaces are spaces. In pycocoevalcap the
  separators move every later caption to the wrong image.
- The period after a last single letter is dropped. There it depends on the next caption.
"""

from collections.abc import Collection, Mapping, Sequence

from lyn_tf.data.tasks import Task
from lyn_tf.evaluation.metrics.captions import LIST_LENGTH, Scores, score_captions
from lyn_tf.evaluation.metrics.tags import score_tags

__all__ = ["LIST_LENGTH", "Scores", "score_captions", "score_lists", "score_tags"]


def score_lists(
    task: Task,
    lists: Mapping[str, Sequence[str]],
    references: Mapping[str, Sequence[str]],
    metrics: Collection[str] | None = None,
    known: Collection[str] | None = None,
) -> Scores:
    """Scores by the metrics that suit the task. `known` are the training split's tags."""
    if task.is_tagging:
        return score_tags(lists, references, metrics, known)
    return score_captions(lists, references, metrics)
