"""A captioner's vocabulary."""

from collections.abc import Sequence

from lyn_tf.core.console import say
from lyn_tf.data.text import Vocabulary
from lyn_tf.data.text.english import is_english, visual_words
from lyn_tf.runs import Run

UNIT = "words"


def labels_for(run: Run, texts: Sequence[str]) -> Vocabulary:
    """The words of a run that trains on `texts`. One that exists keeps its own."""
    config = run.config
    if run.exists():
        vocabulary = run.vocabulary
    else:
        vocabulary = (Vocabulary.for_training if texts else Vocabulary.build)(
            texts, config.min_count
        )
        if config.word_prior and (is_english(texts) or not texts):
            vocabulary = vocabulary.with_words(visual_words())
    most = config.max_length
    lengths = (len(vocabulary.encode(text)) for text in texts if len(text) > most)
    if long := [length for length in lengths if length > most]:
        say(
            f"{len(long):,} of the annotations have over {most} words, and a model that writes "
            f"learns only their first {most}: to keep them whole, give --max-length {max(long)}."
        )
    return vocabulary
