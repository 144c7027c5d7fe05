"""Searches all the pictures of a folder or a run, for the command and for Python."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lyn_tf.core.errors import LynError
from lyn_tf.core.files import cache_folder
from lyn_tf.core.runtime import import_tensorflow
from lyn_tf.data import Dataset, Example
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.review.queries import check_query
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import read_collection

if TYPE_CHECKING:
    from lyn_tf.review.search import Search

TOP = 20


class Searching:
    """Each search first encodes the pictures that the feature store lacks."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._last: tuple[Sequence[object], Search] | None = None

    def find(self, text: str, like: Path | None, count: int) -> list[tuple[Example, float]]:
        check_query(text, bool(like))
        if like and not like.is_file():
            raise LynError(f"{like}: no such picture; check the path")
        dataset, vector = read_collection(self._run, lambda note: None).as_read, None
        if like:
            source = encoding.compared_by(self._run, self._source)
            seen = source.fresh([Example(str(like), "", (), like)], source.key.precision)
            for each in seen.skipped:
                raise LynError(f"{each.place}: {each.reason}; give another picture")
            vector = seen.features.vectors([0])[0]
        return self._search(dataset).find(text, vector, count)

    @cached_property
    def _source(self) -> EncoderSource:
        if not (source := encoding.source_of(self._run)):
            raise LynError(f"{self._run.path} has no encoder to search with: give a folder")
        return source

    def _search(self, dataset: Dataset) -> "Search":
        import_tensorflow(self._run.config.onednn)
        from lyn_tf.review.search import Search

        data = encoding.encode_collection(self._run, self._source, dataset)
        if not (files := [(example.name, example.content) for example in data.examples]):
            raise LynError(f"{dataset.source} has no readable image: see `lyn data`")
        if not self._last or self._last[0] != files:
            tower = self._source.text_tower(cache_folder(self._run.config.cache_dir))
            self._last = files, Search(data.examples, data.features, tower)
        return self._last[1]
