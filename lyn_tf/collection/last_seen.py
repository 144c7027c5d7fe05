"""What one place said when it was last read or written, and which part of that was ours."""

import copy
import json
from dataclasses import dataclass, field
from typing import Any

ANSWER, MACHINE = "answer", "machine"


@dataclass
class LastSeen:
    """The base of the three-way merge.

    Attributes:
        fields: each field that is there, with its texts. A text file is one field.
        digest: changes with anything in the place, labels or not.
        has_more: whether a picture holds other metadata too, such as a rating or a camera's.
        ours: for each field, the keys of the items that we put there, and so may take out.
        origins: for each task, the labels that came from an ANSWER or from the MACHINE.
        removed: for each field, the keys of the labels that were once taken out of it.
        unread: for each task, what we last `added` and `removed`, until darktable has read it.
        is_our_file: whether we made the file.
        copied: a digest of each other property with which such a sidecar began.
        copied_from: the digests of the places that those came from.
    """

    fields: dict[str, list[str]] = field(default_factory=dict)
    digest: str = ""
    has_more: bool = False
    ours: dict[str, list[str]] = field(default_factory=dict)
    origins: dict[str, dict[str, str]] = field(default_factory=dict)
    removed: dict[str, list[str]] = field(default_factory=dict)
    unread: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_our_file: bool = False
    copied: dict[str, str] = field(default_factory=dict)
    copied_from: str = ""

    def copy(self) -> "LastSeen":
        return copy.deepcopy(self)

    def copy_of_fields(self) -> dict[str, list[str]]:
        return {name: [*texts] for name, texts in self.fields.items()}

    def origins_of(self, task: str) -> dict[str, str]:
        return self.origins.setdefault(task, {})

    def claim(self, name: str, key: str) -> None:
        if key not in (keys := self.ours.setdefault(name, [])):
            keys.append(key)

    def note_removal(self, name: str, key: str) -> None:
        if key not in (keys := self.removed.setdefault(name, [])):
            keys.append(key)

    def to_json(self) -> dict[str, Any]:
        """Without what is empty, but for fields: there, empty differs from absent."""
        parts = {name: value for name, value in vars(self).items() if value}
        for name in parts.keys() & {"ours", "origins", "removed", "unread"}:
            parts[name] = {key: value for key, value in parts[name].items() if value}
        return {name: value for name, value in parts.items() if value}


Places = dict[str, LastSeen]  # by their roles


def loads(text: str) -> Places:
    return {role: LastSeen(**parts) for role, parts in json.loads(text).items()}


def dumps(places: Places) -> str:
    return json.dumps(
        {role: seen.to_json() for role, seen in places.items()}, separators=(",", ":")
    )
