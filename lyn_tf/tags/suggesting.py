"""Tag suggestions for a run's whole collection, which learn from the reviewer's answers."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from lyn_tf.collection.collection import Collection
from lyn_tf.pretrained import encoding
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import for_training
from lyn_tf.runs.material import Material
from lyn_tf.tags.current import current_model, name_vectors
from lyn_tf.tags.linear.evidence import Evidence
from lyn_tf.tags.linear.questions import CANDIDATES, worth_asking
from lyn_tf.tags.linear.setting_aside import reasons_of
from lyn_tf.tags.synonyms import same_tags

_FEWEST_KEPT, _MOST_KEPT, _WORTH_KEEPING = 24, 100, 0.05  # tags of a picture; a confidence


class TagSuggester:
    """Rates the tags of a run's pictures with `current_model`. TensorFlow must have been imported.

    Attributes:
        examples: the pictures, with the tags that the data gives them.
        tags: the names of the tags.
        confidences: [pictures, tags], of each picture's best tags and each tag's best pictures.
        aside: why each of the tags that are not to be suggested is not.
        scale: a sentence on what set the confidences' scale.
    """

    def __init__(self, run: Run, collection: Collection) -> None:
        run.require_model()
        self._run, self._decisions = run, collection.new_decisions()
        self._in_files = Material.as_it_is_now(run, collection, self._decisions).in_files
        shown = for_training(self._in_files, run.config)
        data = encoding.encode_collection(run, encoding.source_of(run), shown)
        self.examples = data.examples
        self._vectors = data.features.vectors(range(len(data.examples)))
        self.retrain()

    def retrain(self) -> None:
        """Takes in the answers that have come since."""
        self._decisions.refresh()
        material = Material(self._run, self._in_files, self._decisions)
        self._tagger, self._tags = current_model(material)
        by_name = {e.name: e for e in (*material.seen.examples, *material.seen.unlabelled)}
        answered = [by_name[example.name] for example in self.examples]
        self._known = Evidence.of(answered, self._vectors, self._tags)
        is_final = self._run.config.final_fit
        self._trains = np.array([is_final or e.split in ("", "train") for e in answered], bool)
        self._rate()
        self.tags, self.scale = list(self._tags.forms), self._tagger.scale.source
        self.aside = reasons_of(self._tagger.aside, self._tags)

    def all_confidences(self) -> Iterator[np.ndarray]:
        """[pictures, tags], a block of pictures at a time."""
        return map(self._tagger.confidences, self._tagger.space.blocks(self._vectors))

    def worth_asking(self, count: int) -> list[tuple[int, int]]:
        """Pairs of a picture and a tag, those whose answers would teach the most first."""
        askable = sparse.diags_array(self._trains, dtype="f") @ self.confidences
        askable = askable @ sparse.diags_array(self._tagger.aside == 0, dtype="f")
        return worth_asking(askable, self._features, self._known, count)

    def neighbors(self, picture: int, tag: int | None, count: int) -> list[int]:
        """The training pictures most like this one, among those with `tag`, or with any."""
        known = self._known if tag is None else self._known.of_tags(np.array([tag]))
        places = np.flatnonzero(known.is_tagged & self._trains)
        places = places[places != picture]
        cosines = self._features[places] @ self._features[picture]
        return places[np.argsort(-cosines, kind="stable")[:count]].tolist()

    def same_tags(self) -> list[tuple[str, str]]:
        """Pairs of a tag and a commoner one that may mean the same."""
        names = name_vectors(self._run, self._tags)
        return same_tags(self._tags, self._known, names, self.aside)

    def _rate(self) -> None:
        tagger, count = self._tagger, len(self._tags)
        features = np.empty((len(self._vectors), tagger.space.basis.shape[1]), np.float32)
        best: np.ndarray = np.zeros((0, count), np.float32)
        holders: np.ndarray = np.zeros((0, count), np.int32)
        parts, start = [], 0
        for seen in tagger.space.blocks(self._vectors):
            found = tagger.confidences(seen).astype(np.float32)
            places = np.arange(start, start := start + len(found), dtype=np.int32)
            features[places] = seen.features
            ranked = np.sort(found, 1)[:, [-min(_MOST_KEPT, count), -min(_FEWEST_KEPT, count)]]
            least = np.clip(_WORTH_KEEPING, ranked[:, :1], ranked[:, 1:])
            parts.append(sparse.csr_array(found * (found >= least)))

            best = np.concatenate([best, found])
            holders = np.concatenate([holders, np.broadcast_to(places[:, None], found.shape)])
            kept = np.argpartition(best, -min(CANDIDATES, len(best)), 0)[-CANDIDATES:]
            best, holders = (np.take_along_axis(each, kept, 0) for each in (best, holders))
        pairs = holders.ravel(), np.tile(np.arange(count, dtype=np.int32), len(best))
        by_tag = sparse.csr_array((best.ravel(), pairs), (start, count))
        self._features = features
        self.confidences = sparse.vstack(parts, format="csr").maximum(by_tag)
