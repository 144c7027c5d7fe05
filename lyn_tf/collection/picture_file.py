"""One file of a picture."""

from dataclasses import dataclass, field
from functools import cached_property

from lyn_tf.collection import last_seen
from lyn_tf.collection.last_seen import Places


@dataclass
class PictureFile:
    """A row of the table `files`, and what is known of it in this command.

    Attributes:
        states: each place's state when it was last read, and an entry for each watched form.
        stored: `seen`, as JSON.
        location: the picture's path as the data gives it, or nothing if it is no file.
        places: the paths of its places, by their roles.
        has_moved: whether it has just left a folder that is still there, as may its sidecar be.
    """

    id: int
    path: bytes
    picture: bytes
    is_gone: bool = False
    states: str = "{}"
    stored: str = "{}"
    name: str = ""
    location: str = ""
    places: dict[str, str] = field(default_factory=dict)
    has_moved: bool = False
    is_saved_anew: bool = False

    @cached_property
    def seen(self) -> Places:
        return last_seen.loads(self.stored)

    def reload(self, states: str, stored: str) -> None:
        self.states, self.stored = states, stored
        vars(self).pop("seen", None)
