"""Searches all the pictures of a folder or a run, for the command and for Python."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Example
from lyn_tf.review.queries import check_query
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import read_collection

if TYPE_CHECKING:
    from lyn_tf.pretrained.source import EncoderSource
    from lyn_tf.review.search import Search

TOP = 20


class Searching:
    """The first search encodes the pictures that the feature store lacks."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def find(self, text: str, like: Path | None, count: int) -> list[tuple[Example, float]]:
        check_query(text, bool(like))
        if like and not like.is_file():
            raise LynError(f"{like}: no such picture; check the path")
        source, vector = self._source, None
        from lyn_tf.pretrained import encoding

        if like:
            seen = encoding.compared_by(self._run, source).fresh(
                [Example(str(like), "", (), like)], source.key.precision
            )
            for each in seen.skipped:
                raise LynError(f"{each.place}: {each.reason}; give another picture")
            vector = seen.features.vectors([0])[0]
        return self._search.find(text, vector, count)

    @cached_property
    def _source(self) -> "EncoderSource":
        self._dataset = read_collection(self._run, lambda note: None).as_read
        import_tensorflow(self._run.config.onednn)
        from lyn_tf.pretrained import encoding

        if not (source := encoding.source_of(self._run)):
            raise LynError(f"{self._run.path} has no encoder to search with: give a folder")
        return source

    @cached_property
    def _search(self) -> "Search":
        from lyn_tf.pretrained import encoding
        from lyn_tf.review.search import Search

        data = encoding.encode_collection(self._run, self._source, self._dataset)
        if not data.examples:
            raise LynError(f"{self._dataset.source} has no readable image: see `lyn data`")
        tower = self._source.text_tower(cache_folder(self._run.config.cache_dir))
        return Search(data.examples, data.features, tower)
