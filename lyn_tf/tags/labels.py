"""A tagger's tags: those of its training pictures, and those that have only a name."""

from collections.abc import Iterable, Sequence

from lyn_tf.core.errors import LynError
from lyn_tf.data.tasks import TAGS
from lyn_tf.data.text import Tags
from lyn_tf.runs import Run
from lyn_tf.runs.config import Config
from lyn_tf.runs.name_lists import listed_names

UNIT = TAGS.kind
MOST_EXTRA_TAGS, LONGEST_NAME = 20_000, 200


def labels_for(run: Run, texts: Sequence[str]) -> Tags:
    """The tags of a run that trains on `texts`. One that exists keeps its own."""
    tags = with_extra_tags(Tags.build(texts), run.config)
    if run.exists() and (new := tags.ids.keys() - run.tags.ids.keys()):
        raise LynError(
            f"{run.path} was trained without the tag {min(new)!r}: run `lyn update`, "
            "or give a new --out"
        )
    return run.tags if run.exists() else tags


def with_names(tags: Tags, names: Iterable[str]) -> Tags:
    """A known tag in another letter case adds nothing."""
    spellings = {tag.casefold(): tag for tag in tags.forms}
    return Tags([spellings.setdefault(name.casefold(), name) for name in names]).after(tags)


def with_extra_tags(tags: Tags, config: Config) -> Tags:
    """Adds the names of --extra-tags."""
    if not config.extra_tags:
        return tags
    lines = listed_names(config.extra_tags, "tag")
    if len(lines) > MOST_EXTRA_TAGS:
        raise LynError(f"{config.extra_tags} has over {MOST_EXTRA_TAGS:,} names: keep fewer")
    known = {tag.casefold() for tag in tags.forms}
    for number, name in lines:
        is_list = "\t" in name or name.count(",") + name.count(";") > 2
        if name.casefold() not in known and (is_list or len(name) > LONGEST_NAME):
            raise LynError(f"{config.extra_tags}, line {number} is not one tag: write one a line")
    return with_names(tags, (name for _, name in lines))
