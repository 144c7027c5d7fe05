"""Text to tokens and ids, and ids back to text that reads as people write it."""

from lyn_tf.data.text.tags import Tags
from lyn_tf.data.text.tokenizer import tokenize
from lyn_tf.data.text.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

__all__ = ["END", "PAD", "START", "UNKNOWN", "Tags", "Vocabulary", "tokenize"]
