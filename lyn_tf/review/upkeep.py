"""Makes a task's review anew when its pictures or its answers have changed, but not too often."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from lyn_tf.collection.collection import Collection
from lyn_tf.core.files import cache_folder
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.review.caption_writer import CaptionWriter
from lyn_tf.review.captioners import Captioners
from lyn_tf.review.captions import CaptionReview
from lyn_tf.review.desk import Desk
from lyn_tf.review.intake import FIRST_KNOWN, Intake, among
from lyn_tf.review.search import Search
from lyn_tf.review.tags import TagReview
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import read_collection
from lyn_tf.runs.deleted import deleted_labels
from lyn_tf.tags.last_model import LastModel
from lyn_tf.tags.suggesting import TagSuggester

_LEAST_PAUSE, _PAUSE_A_SECOND = 2.0, 4  # seconds between reviews, and for each that one takes


class Upkeep(ABC):
    """`first` is the run that encodes, with its `source`. `tell` takes sentences for the user."""

    def __init__(
        self,
        run: Run,
        first: Run,
        source: EncoderSource | None,
        desk: Desk,
        tell: Callable[[str], None],
    ) -> None:
        self._run, self._first, self._source = run, first, source
        self._desk, self._tell = desk, tell
        self.start_over(None)

    def start_over(self, whole: Collection | None) -> None:
        """The files have changed. `whole` is their new reading, if that is at hand."""
        self._whole, self._count, self._revision, self._not_before = whole, 0, -1, 0.0
        self._part: Collection | None = None
        self.has_all = False

    def keep_up(self, intake: Intake) -> None:
        shown = self._desk.reviews.get(self._run.config.task)
        has_enough = shown and intake.has_all_known and len(intake.ready) >= len(shown.examples)
        if not (intake.ready and (has_enough or intake.is_done or not shown)):
            return  # Or pictures that have moved would be missed, with their answers.
        whole = self._whole = self._whole or read_collection(self._run, self._tell)
        has_more, started = len(intake.ready) != self._count, time.monotonic()
        is_stale = self._is_stale() or whole.database.revision() != self._revision
        is_due = started >= self._not_before or (has_more and intake.is_done)
        if (has_more or is_stale) and is_due:
            part = self._surveyed(whole, intake) if has_more or not self._part else self._part
            self._revision = whole.database.revision()
            self._renew(part, has_other_pictures=part is not self._part)
            self._part, self._count, ended = part, len(intake.ready), time.monotonic()
            if not shown and (search := self._desk.search) and search.tower:
                search.tower.fresh("")  # It takes seconds to load, which no search should wait for.
            self._not_before = ended + max(_LEAST_PAUSE, _PAUSE_A_SECOND * (ended - started))
        self.has_all = intake.is_done and len(intake.ready) == self._count

    def close(self) -> None:
        if review := self._desk.reviews.get(self._run.config.task):
            review.close()

    def _is_stale(self) -> bool:
        return False

    @abstractmethod
    def _renew(self, part: Collection, *, has_other_pictures: bool) -> None: ...

    def _surveyed(self, whole: Collection, intake: Intake) -> Collection:
        is_first = self._run is self._first
        examples = list(intake.ready.values()) if is_first else among(whole, intake.ready)
        part = whole.part(examples, is_whole=intake.is_done and intake.takes_all)
        part.survey()
        for note in [*part.take_notes(), *part.summary()[1:] * part.is_whole]:
            self._tell(note)
        return part

    def _renew_search(self, data: Encoded) -> None:
        if self._run is self._first:
            cache = cache_folder(self._run.config.cache_dir)
            tower = self._source.text_tower(cache) if self._source else None
            self._desk.search = Search(data.examples, data.features, tower)


class _OfTags(Upkeep):
    def _renew(self, part: Collection, *, has_other_pictures: bool) -> None:
        run, source, whole = self._run, self._source, self._whole
        is_large = (
            whole and len(whole.as_read.examples) + len(whole.as_read.unlabelled) > FIRST_KNOWN
        )
        is_opening = run.config.task not in self._desk.reviews and not part.is_whole
        last = LastModel(run, source.key) if source and is_large and is_opening else None
        model = TagSuggester(run, part, source, last.load() if last and not run.exists() else None)
        review = TagReview(part, model, deleted_labels(self._run, part.examples))
        if has_other_pictures:
            self._renew_search(Encoded(model.examples, model.features, []))
        self._desk.put(self._run.task, review)


class _OfCaptions(Upkeep):
    """A run writes with its own model, and a folder with the newest of its `Captioners`."""

    _captioners: Captioners | None = None
    _writer: CaptionWriter | None = None
    _was_busy = False

    def close(self) -> None:
        super().close()
        if self._captioners:
            self._captioners.close()

    def _is_stale(self) -> bool:
        return bool(self._captioners and self._was_busy and not self._captioners.is_busy())

    def _renew(self, part: Collection, *, has_other_pictures: bool) -> None:
        model = self._run if self._run.exists() else self._newest(part)
        is_the_same = self._writer and model and self._writer.run.path == model.path
        if not model or (is_the_same and not has_other_pictures):
            return
        data = encoding.encode_collection(self._first, self._source, part.dataset)
        compared = None if model is self._run else data
        self._writer = CaptionWriter(model, part, compared, self._writer if is_the_same else None)
        if has_other_pictures or not self._desk.search:
            self._renew_search(data)
        self._desk.put(self._run.task, CaptionReview(part, self._writer))

    def _newest(self, part: Collection) -> Run | None:
        captioners = self._captioners = self._captioners or Captioners(self._run)
        if not captioners.is_busy():
            captioners.keep_up(part)
        self._was_busy = captioners.is_busy()
        self._desk.remarks[self._run.config.task] = captioners.remark()
        return captioners.newest


def upkeep_of(
    run: Run, first: Run, source: EncoderSource | None, desk: Desk, tell: Callable[[str], None]
) -> Upkeep:
    return (_OfTags if run.task.is_tagging else _OfCaptions)(run, first, source, desk, tell)
