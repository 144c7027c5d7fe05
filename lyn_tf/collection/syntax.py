"""How the fields of a place spell one task's labels: as keywords, as a description or as text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, lru_cache

from lyn_tf.collection.last_seen import LastSeen
from lyn_tf.data import keywords
from lyn_tf.data.keywords import DIGIKAM, FLAT, HIERARCHIES, IPTC_KEYWORDS, LEVELS, Fields
from lyn_tf.data.listing import TypedLists
from lyn_tf.data.meaning import folded, is_sentence, spaced
from lyn_tf.data.readers.cells import list_in
from lyn_tf.data.readers.tag_lists import LINES, cut, separator_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import TAGS

TEXT = "Text"  # the one field of a text file


class Syntax(ABC):
    """`names` are the fields that hold labels, and `mark` the one that lists the machine's."""

    names: Sequence[str]
    mark: str = ""
    key: Callable[[str], str]

    def __init__(self, task: str) -> None:
        self.task = task

    @abstractmethod
    def labels(self, fields: Fields) -> list[str]:
        """All that any field holds, the machine's too. The one that counts most is last."""

    @abstractmethod
    def holds(self, fields: Fields, name: str, label: str) -> bool: ...

    def meant(self, seen: LastSeen) -> list[str]:
        """The labels of a place, less what is only left over from one that was removed."""
        return self.labels(seen.fields)

    def item_key(self, label: str, name: str) -> str:
        """That of the item by which a field holds the label."""
        return self.key(label)

    def item_keys(self, fields: Fields, name: str) -> set[str]:
        return set(map(self.key, fields.get(name, ())))

    def holders(self, fields: Fields, label: str) -> list[str]:
        return [name for name in self.names if name in fields and self.holds(fields, name, label)]


class Keywords(Syntax):
    """A plain field has a hierarchy's last level, and digiKam's has slashes for its bars."""

    names, mark, key = keywords.KEYWORDS, keywords.MACHINE_TAGS, staticmethod(folded)

    def __init__(self) -> None:
        super().__init__(TAGS.name)

    def labels(self, fields: Fields) -> list[str]:
        return [tag if isinstance(tag, str) else tag.text for tag in keywords.tags_in(fields)]

    def holds(self, fields: Fields, name: str, label: str) -> bool:
        """`Animals|Dog` holds `Animals` and `Dog` too."""
        items = fields.get(name, ())
        if name in FLAT:
            items = [*items, *keywords.apart(items, fields)]
        if name == IPTC_KEYWORDS:
            forms = {*keywords.iptc_forms(self.item(label, name)), label}
            return not set(map(folded, forms)).isdisjoint(map(folded, items))
        wanted = (folded(self.item(label, name)), folded(label))
        sign = "/" if name == DIGIKAM else LEVELS
        return any(key in covered(item, sign) for item in items for key in wanted)

    def meant(self, seen: LastSeen) -> list[str]:
        """A hierarchy that has left its own fields may still have its levels in a plain one."""
        gone = (key for name in HIERARCHIES for key in seen.removed.get(name, ()) if LEVELS in key)
        levels = {level for key in gone for level in covered(key)}
        return [
            label
            for label in self.labels(seen.fields)
            if folded(label) not in levels or {*self.holders(seen.fields, label)} & {*HIERARCHIES}
        ]

    def item(self, label: str, name: str) -> str:
        if name in FLAT:
            return label.rpartition(LEVELS)[2]
        return label.replace(LEVELS, "/") if name == DIGIKAM else label

    def item_key(self, label: str, name: str) -> str:
        return folded(self.item(label, name))


class Description(Syntax):
    """Each field holds one text. That of IPTC or EXIF may be a spoiled copy of another's."""

    names, mark, key = keywords.DESCRIPTIONS, keywords.MACHINE_DESCRIPTION, staticmethod(spaced)

    def __init__(self, task: str, canned: Collection[str] = ()) -> None:
        super().__init__(task)
        self.canned = frozenset(canned)

    def labels(self, fields: Fields) -> list[str]:
        found: list[str] = []
        for text, is_a_persons in keywords.descriptions(fields, self.canned):
            if is_a_persons and not any(keywords.is_copy(text, of) for of in found):
                found.append(text)
        return found[::-1]

    def holds(self, fields: Fields, name: str, label: str) -> bool:
        return any(keywords.is_copy(text, label) for text in fields.get(name, ()))


class TextLines(Syntax):
    """One caption a line."""

    names, key = (TEXT,), staticmethod(spaced)

    def labels(self, fields: Fields) -> list[str]:
        return self.parse("".join(fields.get(TEXT, ())))

    def holds(self, fields: Fields, name: str, label: str) -> bool:
        return self.key(label) in self.item_keys(fields, name)

    def item_keys(self, fields: Fields, name: str) -> set[str]:
        return set(map(self.key, self.parse("".join(fields.get(TEXT, ())))))

    def parse(self, text: str) -> list[str]:
        return lines_in(text)


class TextTags(TextLines):
    """Tags with the separator that the collection's other files have, or else with commas."""

    key = staticmethod(folded)

    def __init__(self, reading: Reading, texts: Callable[[], Iterable[str]]) -> None:
        super().__init__(reading.task)
        self._reading, self._texts = reading, texts

    @cached_property
    def separator(self) -> str:
        texts = ("\n".join(lines_in(text)) for text in self._texts())
        typed = [text for text in texts if text and isinstance(list_in(text), str)]
        return self.separator_of(typed) or (LINES if any("\n" in t for t in typed) else ",")

    def separator_of(self, texts: list[str]) -> str | None:
        return self._reading.list_separator or separator_of(TypedLists(texts, expected=True))

    def labels(self, fields: Fields) -> list[str]:
        """A file may have a caption beside its tags."""
        lines = lines_in("".join(fields.get(TEXT, ())))
        kept = [line for line in lines if self._reading.any_labels or not is_sentence(line)]
        return self.parse("\n".join(kept))

    def parse(self, text: str, separator: str | None = None) -> list[str]:
        """As `lyn data` reads a file."""
        listed = list_in("\n".join(lines_in(text)))
        if isinstance(listed, list):
            return [str(tag).strip() for tag in listed]
        return [tag.strip() for tag in cut(listed, separator or self.separator)]


def lines_in(text: str) -> list[str]:
    return [line.strip() for line in re.split(r"[\r\n]", text.lstrip("\ufeff")) if line.strip()]


@lru_cache(maxsize=65536)
def covered(tag: str, sign: str = LEVELS) -> frozenset[str]:
    """The keys of the tags that a keyword covers: itself, its levels and the paths to them."""
    levels = [level.strip() for level in tag.split(sign)]
    paths = (sign.join(levels[:end]) for end in range(1, len(levels) + 1))
    return frozenset(map(folded, (*levels, *paths)))
