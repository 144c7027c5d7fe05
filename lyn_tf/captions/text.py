"""How a decoder's tokens stand for text. Shapes: B images, K captions an image, T tokens."""

from collections.abc import Sequence

import tensorflow as tf

from lyn_tf.captions.decoding import graph_text
from lyn_tf.captions.decoding.rules import Rules
from lyn_tf.data.text import END, Vocabulary


class Text:
    """A token is a word of `vocabulary`. A decoder that spells in another way has a subclass.

    Whatever the tokens are, those below `FIRST_WORD` are special, and captions are compared,
    counted and limited by their words.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.variables: list[tf.Variable] = []  # that its graphs read

    def __len__(self) -> int:
        return len(self.vocabulary)

    def labels(self, texts: Sequence[str], most_words: int | None = None) -> list[list[int]]:
        """Each text's tokens and the end token. One that is cut short does not end, so has none."""
        stop = None if most_words is None else most_words + 1
        return [[*self.vocabulary.encode(text), END][:stop] for text in texts]

    def spans(self, label: Sequence[int]) -> list[tuple[str, int]]:
        """The words of a label, each with the place of its first token."""
        forms = self.vocabulary.forms
        return [(forms[word], place) for place, word in enumerate(label) if word != END]

    def rules(self, of_words: Rules) -> Rules:
        """The same rules, for these tokens."""
        return of_words

    def parse(self, texts: tf.Tensor) -> tf.Tensor:
        """`labels` in stock ops, from [B] to [B, T]."""
        return graph_text.parse(texts, self.vocabulary)

    def render(self, tokens: tf.Tensor) -> tf.Tensor:
        """From [B, K, T] to text, [B, K]."""
        return graph_text.render(tokens, self.vocabulary)

    def words(self, tokens: tf.Tensor) -> tf.Tensor:
        """From [B, K, T] to ids of words. One that the vocabulary lacks has an id past its end."""
        return tokens
