"""Tags to ids. A tag is kept whole, as the user wrote it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lyn_tf.core.errors import LynError


class Tags:
    """The tags that a model knows. `forms[id]` is a tag."""

    def __init__(self, forms: Sequence[str]) -> None:
        self.forms = tuple(forms)
        self.ids = {tag: index for index, tag in enumerate(forms)}

    @classmethod
    def build(cls, tags: Iterable[str]) -> "Tags":
        """Keeps them all, the most frequent first."""
        counts = Counter(tags)
        return cls(sorted(counts, key=lambda tag: (-counts[tag], tag)))

    def __len__(self) -> int:
        return len(self.forms)

    def encode(self, tag: str) -> list[int]:
        """The tag as a label of one token, or nothing if it is unknown."""
        return [self.ids[tag]] if tag in self.ids else []

    def after(self, older: "Tags") -> "Tags":
        """These tags added to `older`, whose ids stay as they are."""
        return Tags(list(dict.fromkeys(older.forms + self.forms)))

    def to_json(self) -> dict[str, Any]:
        return {"tags": list(self.forms)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Tags":
        if not isinstance(saved.get("tags"), list):
            raise LynError("the saved tags are damaged: restore them from a copy, or train again")
        return cls(saved["tags"])
