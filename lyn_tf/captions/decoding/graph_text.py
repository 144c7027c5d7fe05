"""`Vocabulary.encode` and `decode` inside a graph, so that an export takes and gives text."""

import tensorflow as tf

from lyn_tf.core.tensors import look_up
from lyn_tf.data.text import END, UNKNOWN, Vocabulary
from lyn_tf.data.text.rules import RENAMED

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ーｰ"
# Each pass rewrites, by these patterns, only the pieces that are not yet known words.
_PASSES = (
    [
        (rf"([{_UNSPACED}]\pM*)", r" \1 "),
        (r'[;?!"`…–—]|--+|\.\.+|[^\PP\x00-\x7f]', " "),
        (r"([^\pL\pM\pN'.,:/_&\-])", r" \1 "),
        (r"(\D)[,:]", r"\1 "),
    ],
    [(r"^[.,:'\-]+|[.,:'\-]+$", "")],
    [(r"(.)(n't|'(?:[msd]|re|ve|ll))$", r"\1 \2")],
)


def parse(texts: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """Text [B] to ids [B, T], with the end token and then padding."""
    return with_end(word_ids(texts, vocabulary))


def with_end(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.concat([ids, tf.fill([ids.nrows(), 1], END)], 1).to_tensor()


def word_ids(
    texts: tf.Tensor, vocabulary: Vocabulary, *, tells_apart: bool = False
) -> tf.RaggedTensor:
    """Each text's words. If it `tells_apart` unknown ones, they get a hash past the vocabulary.

    It follows `Vocabulary.encode` on ordinary sentences, but not through all of the Treebank's
    rules for abbreviations, addresses and the like, which stock ops cannot express.
    """
    known = vocabulary.ids | {
        symbol: vocabulary.ids[token]
        for symbol, token in RENAMED.items()
        if token in vocabulary.ids
    }
    texts = tf.strings.lower(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "utf-8")
    texts = tf.strings.regex_replace(tf.strings.regex_replace(texts, "’", "'"), r"\pZ", " ")
    pieces = tf.strings.split(texts)
    for patterns in _PASSES:
        rewritten = pieces.values
        for pattern, replacement in patterns:
            rewritten = tf.strings.regex_replace(rewritten, pattern, replacement)
        rewritten = tf.where(look_up(pieces.values, known) < 0, rewritten, pieces.values)
        pieces = pieces.with_values(tf.strings.split(rewritten)).merge_dims(1, 2)
    ids = look_up(pieces.values, known)
    hashes = tf.cast(tf.strings.to_hash_bucket_fast(pieces.values, 2**30), tf.int32)
    return pieces.with_values(
        tf.where(ids < 0, len(vocabulary) + hashes if tells_apart else UNKNOWN, ids)
    )


def render(tokens: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """Ids [B, K, T], padded after their end, to text [B, K]."""
    first, rest = tokens[..., :1], tokens[..., 1:]
    joined = tf.gather(tf.constant(vocabulary.joins_right), tokens[..., :-1])
    joined |= tf.gather(tf.constant(vocabulary.joins_left), rest) | (rest < UNKNOWN)
    pieces = [
        tf.gather(tf.constant(vocabulary.first_forms), first),
        tf.where(joined, "", " ") + tf.gather(tf.constant(vocabulary.forms), rest),
        tf.where(first < UNKNOWN, "", vocabulary.ending),
    ]
    return tf.strings.reduce_join(tf.concat(pieces, -1), axis=-1)
