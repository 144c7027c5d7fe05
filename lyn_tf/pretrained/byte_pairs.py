"""A language model's byte-pair encoding in stock ops, so that an export takes and gives text.

It is for one line of text, whose spaces are single. Special tokens are never read from a text or
written into one. The tests compare it with the `tokenizers` library.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

# Byte-level tokenizers show each byte as a printable character, most of them as themselves.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + place): byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_CHUNK = r"'(?:[stmd]|re|ve|ll)| ?\pL+|\pN| ?[^ \pL\pN]+| "  # no token spans two of these
_NO_MERGE = np.iinfo(np.int32).max


class BytePairs:
    """It has the tokens that a line can hold, from id `first` on.

    `pieces` has the bytes of each id, and `published` the model's own id of each from `first` on.
    """

    def __init__(self, tokenizer_file: Path, first: int) -> None:
        saved = json.loads(tokenizer_file.read_bytes())
        special = {token["content"] for token in saved["added_tokens"]}
        vocabulary = {
            n: shown for shown, n in saved["model"]["vocab"].items() if shown not in special
        }
        pieces = {n: bytes(map(_BYTE_OF.__getitem__, shown)) for n, shown in vocabulary.items()}
        self.published = [n for n in sorted(pieces) if _fits_a_line(pieces[n])]
        self.pieces = [b""] * first + [pieces[n] for n in self.published]
        ids = {vocabulary[n]: own for own, n in enumerate(self.published, first)}

        merges = np.array(
            [
                (ids[left] * len(self.pieces) + ids[right], rank, ids[left + right])
                for rank, (left, right) in enumerate(map(_pair, saved["model"]["merges"]))
                if {left, right, left + right} <= ids.keys()
            ]
            + [(len(self.pieces) ** 2, _NO_MERGE, 0)]  # so that every search ends on one
        )
        pairs, ranks, merged = merges[np.argsort(merges[:, 0])].T
        of_byte = np.full(256, -1, np.int32)
        for shown in _BYTE_OF.keys() & ids.keys():
            of_byte[_BYTE_OF[shown]] = ids[shown]
        tables = self.pieces, of_byte, pairs, ranks.astype(np.int32), merged.astype(np.int32)
        with tf.init_scope(), tf.device("CPU"):
            self.variables = [tf.Variable(table, trainable=False) for table in tables]
        self._pieces, self._of_byte, self._pairs, self._ranks, self._merged = self.variables

    def encode(self, lines: tf.Tensor) -> tf.RaggedTensor:
        """From [B] to each line's ids. A byte that the model has no token for is left out."""
        marked = tf.strings.regex_replace(lines, _CHUNK, "\n\\0")
        characters = tf.strings.bytes_split(marked)
        data = tf.cast(
            tf.io.decode_raw(characters.values, tf.uint8, fixed_length=1)[:, 0], tf.int32
        )
        ids, chunk = tf.gather(self._of_byte, data), tf.cumsum(tf.cast(data == ord("\n"), tf.int32))
        begun = [tf.boolean_mask(x, ids >= 0) for x in (ids, chunk, characters.value_rowids())]
        _, ids, _, line = tf.while_loop(
            lambda changed, *_: changed,
            lambda _, *parts: self._merge(*parts),
            (tf.constant(True), *begun),
            (tf.TensorShape([]), *[tf.TensorShape([None])] * 3),
        )
        return tf.RaggedTensor.from_value_rowids(ids, line, characters.nrows(), validate=False)

    def decode(self, ids: tf.Tensor) -> tf.Tensor:
        """Joins the last axis. Bytes that are no character are dropped."""
        joined = tf.strings.reduce_join(tf.gather(self._pieces, ids), axis=-1)
        return tf.strings.unicode_transcode(joined, "UTF-8", "UTF-8", "ignore")

    def _merge(self, ids: tf.Tensor, chunk: tf.Tensor, line: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """In each chunk, joins the pair that was learned first. Also says whether any had one."""
        following = tf.pad(ids, [[0, 1]])[1:]
        pair = tf.cast(ids, tf.int64) * len(self.pieces) + tf.cast(following, tf.int64)
        found, places = tf.searchsorted(self._pairs, pair), tf.range(tf.size(ids))
        is_pair = (tf.gather(self._pairs, found) == pair) & (chunk == tf.pad(chunk, [[0, 1]])[1:])
        rank = tf.where(is_pair, tf.gather(self._ranks, found), _NO_MERGE)
        is_best = is_pair & (rank == tf.gather(tf.math.segment_min(rank, chunk), chunk))
        first = tf.math.segment_min(tf.where(is_best, places, _NO_MERGE), chunk)
        joins = places == tf.gather(first, chunk)
        ids, kept = (
            tf.where(joins, tf.gather(self._merged, found), ids),
            ~tf.pad(joins, [[1, 0]])[:-1],
        )
        return tf.reduce_any(joins), *(tf.boolean_mask(part, kept) for part in (ids, chunk, line))


def _fits_a_line(piece: bytes) -> bool:
    return min(piece) >= ord(" ") and b" " not in piece[1:] and 127 not in piece


def _pair(merge: Any) -> list[str]:
    """Older files have a merge as one text."""
    return merge.split(" ") if isinstance(merge, str) else merge
