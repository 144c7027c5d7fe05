"""Tag suggestions for a run's whole collection, which learn from the reviewer's answers."""

from collections.abc import Iterator, Mapping

import numpy as np

from lyn_tf.collection.collection import Collection
from lyn_tf.core.console import RATING, progress
from lyn_tf.data.text import Tags
from lyn_tf.pretrained import encoding
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.runs import Run
from lyn_tf.runs.inputs import for_training
from lyn_tf.runs.material import Material
from lyn_tf.tags.current import current_model, name_vectors, own_meanings
from lyn_tf.tags.last_model import TagModel
from lyn_tf.tags.linear.evidence import Evidence
from lyn_tf.tags.linear.questions import most_doubtful, worth_asking
from lyn_tf.tags.linear.setting_aside import reasons_of
from lyn_tf.tags.ratings import AT_ONCE, Ranking, Ratings, Said
from lyn_tf.tags.synonyms import same_tags


class TagSuggester:
    """Rates the tags of a run's pictures with `current_model`, as of the answers that it finds.

    A picture is a place in `examples`. `source` is the run's, if that is at hand. A `model`
    takes the place of the current one.

    Attributes:
        examples: the pictures, with the tags that the data gives them.
        features: theirs, from the encoder.
        tags: the names of the tags.
        answered_only: those of them that nothing but answers brought in.
        aside: why each of the tags that are not to be suggested is not.
        scale: a sentence on what set the confidences' scale.
    """

    def __init__(
        self,
        run: Run,
        collection: Collection,
        source: EncoderSource | None = None,
        model: TagModel | None = None,
    ) -> None:
        if run.exists():
            run.require_model()
        self._run, self._source = run, source or encoding.source_of(run)
        material = Material.as_it_is_now(run, collection, collection.new_decisions())
        shown = for_training(material.in_files, run.config)
        data = encoding.encode_collection(run, self._source, shown)
        self.examples, self.features = data.examples, data.features
        tagger, self._tags, self.answered_only = model or current_model(material, self._source)
        self.tags, self.scale = list(self._tags.forms), tagger.scale.source
        self.aside = reasons_of(tagger.aside, self._tags)

        by_name = {e.name: e for e in (*material.seen.examples, *material.seen.unlabelled)}
        answered = [by_name[example.name] for example in self.examples]
        self._known = Evidence.of(answered, np.empty((len(answered), 0)), self._tags)
        self._is_tagged = self._known.is_tagged
        is_final = run.config.final_fit
        self._trains = np.array([is_final or e.split in ("", "train") for e in answered], bool)
        self._ratings = Ratings(tagger, self._blocks(), len(answered))
        self._of_new_tags: dict[str, Ranking] = {}
        self._corrected_by: dict[str, dict[int, bool]] = {}

    def all_confidences(self) -> Iterator[np.ndarray]:
        """[pictures, tags], a block of pictures at a time."""
        return map(self._ratings.of_pictures, self._ratings.blocks())

    def confidences_of(self, picture: int) -> np.ndarray:
        return self._ratings.of_pictures([picture])[0]

    def ranking(self, label: str) -> Ranking | None:
        """None for a tag that is not among `tags`, until `correct` has been told of it."""
        tag = self._tags.ids.get(label)
        return self._of_new_tags.get(label) if tag is None else self._ratings.rankings[tag]

    def correct(self, label: str, said: Mapping[int, Said]) -> None:
        """Brings one tag up to date with all that is `said` of it, as far as that is quick."""
        tag = self._tags.ids.get(label)
        is_taught = tag is not None and self._ratings.tagger.weights.kernel[:, tag].any()
        counted = {
            picture: is_yes
            for picture, (is_yes, is_in_a_grid) in said.items()
            if self._trains[picture] and (is_in_a_grid or not is_taught)
        }
        is_corrected = tag is None or self._ratings.tagger.corrections[:, tag].any()
        if counted == self._corrected_by.get(label, None if is_corrected else {}):
            return
        answers = list(counted), list(counted.values())
        if tag is None:
            names = own_meanings(self._run, self._source, Tags([label]))
            name = None if names is None else names[0]
            self._of_new_tags[label] = self._ratings.of_new_tag(name, *answers)
        else:
            self._ratings.correct(tag, *answers)
        self._corrected_by[label] = counted

    def most_doubtful(self, among: Ranking, answered: list[int], count: int) -> list[int]:
        """Places in a tag's ranking, of the pictures whose answers would teach it most."""
        return most_doubtful(*among, self._ratings.features, answered, count)

    def worth_asking(self, count: int) -> list[tuple[int, int]]:
        """Pairs of a picture and a tag, those whose answers would teach the most first."""
        askable = [
            (pictures[kept], confidences[kept])
            for label, (pictures, confidences) in zip(
                self.tags, self._ratings.rankings, strict=True
            )
            for kept in [self._trains[pictures] & (label not in self.aside)]
        ]
        return worth_asking(askable, self._ratings.features, self._known, count)

    def neighbors(self, picture: int, label: str | None, count: int) -> list[int]:
        """The training pictures most like this one, among those with the tag, or with any."""
        tag, features = self._tags.ids.get(label or ""), self._ratings.features
        has_it = self._is_tagged if tag is None else self._known.of_tags(np.array([tag])).is_tagged
        places = np.flatnonzero(has_it & self._trains)
        places = places[places != picture]
        cosines = features[places] @ features[[picture]][0]
        return places[np.argsort(-cosines, kind="stable")[:count]].tolist()

    def same_tags(self) -> list[tuple[str, str]]:
        """Pairs of a tag and a commoner one that may mean the same."""
        if not len(tagged := np.flatnonzero(self._is_tagged)):
            return []
        others = np.arange(0, len(self.examples), len(self.examples) // AT_ONCE + 1)
        places = np.union1d(tagged, others)
        vectors = self.features.vectors(places)
        known = Evidence(vectors, self._known.marks[places], self._known.is_complete[places])
        names = name_vectors(self._run, self._source, self._tags)
        return same_tags(self._tags, known, names, self.aside)

    def _blocks(self) -> Iterator[np.ndarray]:
        with progress(RATING, len(self.examples)) as advance:
            for chunk in self.features.chunks(AT_ONCE):
                yield self.features.vectors(chunk)
                advance(len(chunk))
