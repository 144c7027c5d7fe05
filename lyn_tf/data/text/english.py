"""What the project knows of English: how to recognize it, and words for what pictures show."""

from collections.abc import Sequence
from pathlib import Path

from lyn_tf.data.text.tokenizer import tokenize

_COMMON = frozenset({"a", "an", "the", "of", "in", "on", "at", "to", "with", "and", "is", "are"})
_OTHER = """
's about above across against along also am around as be been behind being below beside between but
by can did do does down during each for from had has have he her here him his how i if inside into
it its near next not off one onto or other our out outside over past she so some than that their
them there these they this those through together toward towards under up was we were what when
where which while who whose why will would you your
"""
FUNCTION_WORDS = _COMMON | frozenset(_OTHER.split())
_LEAST_SHARE = 0.15  # of all words; it is about 0.35 in English captions
_LEAST_KNOWN = 0.5  # for titles, which leave those out
_SAMPLE = 2000


def is_english(texts: Sequence[str]) -> bool:
    words = [word for text in texts[:: len(texts) // _SAMPLE + 1] for word in tokenize(text)]
    known = FUNCTION_WORDS.union(visual_words())
    common, usual = (sum(word in each for word in words) for each in (_COMMON, known))
    return common > _LEAST_SHARE * len(words) or usual > _LEAST_KNOWN * len(words)


def visual_words() -> list[str]:
    """Common things, places, actions and qualities, which a few hundred captions may all lack."""
    return Path(__file__).with_name("visual_words.txt").read_text("utf-8").split()
