"""What a merge did to one place, and the change of a file that follows from that."""

from dataclasses import dataclass, field
from pathlib import Path

from lyn_tf.collection.last_seen import LastSeen
from lyn_tf.collection.writing.wishes import Label


@dataclass
class Outcome:
    """What to tell the user.

    Attributes:
        added: labels that are new to the file, or to some of its fields.
        confirmed: labels that the file had as the machine's, and now has as the user's.
        removed: labels that go.
        followed: other properties of our sidecar, which follow a change inside its picture.
        remarks: what was asked for and not done, each with its reason.
    """

    added: list[Label] = field(default_factory=list)
    confirmed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    followed: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def changes_anything(self) -> bool:
        return bool(self.added or self.confirmed or self.removed or self.followed)


@dataclass
class Change:
    """One file's bytes `before` and `after`. None stands for no file.

    A picture is too large to hold in a plan, so its bytes are filled in as it is written.

    Attributes:
        file: the row of the picture whose place this is, with the `role`.
        picture: the picture's own path, which a new sidecar takes its owner and mode from.
        twins: the raw files that share the place.
    """

    path: Path
    outcome: Outcome
    before: bytes | None = None
    after: bytes | None = None
    is_new: bool = False
    file: int | None = None
    role: str | None = None
    seen_before: LastSeen | None = None
    seen_after: LastSeen | None = None
    picture: str = ""
    twins: tuple[str, ...] = ()
