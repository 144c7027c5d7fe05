"""Works out the change of one place: its merge, and then its new bytes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lyn_tf.collection import places
from lyn_tf.collection.last_seen import LastSeen
from lyn_tf.collection.picture_file import PictureFile
from lyn_tf.collection.places import INSIDE, XMP, Unusable, form_of
from lyn_tf.collection.syntax import TEXT, Syntax
from lyn_tf.collection.watching import Watcher
from lyn_tf.collection.writing import seeding
from lyn_tf.collection.writing.changes import Change, Outcome
from lyn_tf.collection.writing.merging import DescriptionMerge, KeywordMerge
from lyn_tf.collection.writing.packet import Packet
from lyn_tf.collection.writing.targets import Targets
from lyn_tf.collection.writing.text import TextMerge
from lyn_tf.collection.writing.wishes import Wishes
from lyn_tf.data import keywords, xmp
from lyn_tf.data.keywords import DESCRIPTION, DIGIKAM, LIGHTROOM, SUBJECT, TIFF_DESCRIPTION
from lyn_tf.data.reading import Reading


class Rewrite:
    """One place of one picture. `run` fills in `change`, or raises Unusable.

    Args:
        file: the picture.
        role: the place's.
        path: the place's, which may be new.
        wishes: by their tasks.
        context: what all the places of one writing share.
    """

    def __init__(
        self,
        file: PictureFile,
        role: str,
        path: Path,
        wishes: Mapping[str, Wishes],
        context: tuple[Watcher, Targets, Reading],
    ) -> None:
        self._file, self._role, self._wishes = file, role, wishes
        self._watcher, self._targets, self._reading = context
        self._outcome = Outcome()
        self.change = Change(path, self._outcome, file=file.id, role=role, picture=file.location)
        self.change.seen_before, self.change.twins = file.seen.get(role), self._targets.twins(file)

    def run(self, *, is_main: bool) -> bool:
        """Says whether the file changes. Of several text files, only the main one is added to."""
        change = self.change
        if not change.seen_before:
            if all(label.by_edit for label in self._wishes[self._reading.task].labels):
                return False
            is_there = change.path.exists()
            if is_there and places.read(self._role, str(change.path), self._reading):
                raise Unusable("it has just changed: run again")
            change.before, change.is_new = places.content_of(change.path), not is_there
        if form_of(self._role) == XMP:
            self._merge_xmp(*self._start())
        else:
            self._merge_text(*self._start(), adds=is_main)
        return change.seen_after is not None

    def _start(self) -> tuple[LastSeen | None, Path | None]:
        """What the place says, and where: a new file in --out begins as the one by its picture."""
        file, change = self._file, self.change
        if change.seen_before:
            return change.seen_before.copy(), change.path
        beside = self._targets.beside(file, file.places) if self._targets.out else {}
        role = next(iter(beside), "")
        return (file.seen[role].copy(), beside[role]) if role in file.seen else (None, None)

    def _content(self, source: Path, seen: LastSeen) -> bytes:
        content = places.content_of(source)
        if content is None or places.digest_of(content) != seen.digest:
            places.read(self._role, content or b"", self._reading)  # which tells of any damage
            raise Unusable("it has just changed: run again")
        if self.change.seen_before:
            self.change.before = content
        return content

    def _merge_text(self, start: LastSeen | None, source: Path | None, *, adds: bool) -> None:
        change, seen = self.change, start or LastSeen(is_our_file=True)
        wishes = self._wishes[self._reading.task]
        TextMerge(seen, self._watcher.text, wishes, self._outcome).run(adds=adds)
        if not (self._outcome.changes_anything or (source and change.is_new)):
            return
        content = self._content(source, seen) if source else b""
        text, encoding = seen.fields[TEXT][0], places.decoded(content, self._reading)[1]
        try:
            change.after = text.encode(encoding, "surrogateescape")
        except UnicodeEncodeError:
            raise Unusable(
                "it is not Unicode, and a new label needs more than ASCII or its --encoding has: "
                "save it as UTF-8"
            ) from None
        seen.digest, change.seen_after = places.digest_of(change.after), seen
        if seen.is_our_file and not text.strip():
            change.after, change.seen_after = None, LastSeen()

    def _merge_xmp(self, start: LastSeen | None, source: Path | None) -> None:
        file, change, outcome = self._file, self.change, self._outcome
        roles = () if self._role == INSIDE else (INSIDE, *self._targets.shared(file))
        below = [file.seen[role] for role in roles if role in file.seen]  # which this place hides
        digests, packet = " ".join(each.digest[:16] for each in below), None
        read_only = self._targets.read_only(file, self._role)
        if start is None:
            packet, seen = self._seeded(below, read_only)
        elif (seen := start).copied_from not in ("", digests) and source:
            packet = Packet(self._content(source, seen))
            following = seeding.follow(packet, seen, self._seed())
            outcome.followed += following.followed
            outcome.remarks += following.remarks
        if start is None or seen.copied_from:
            seen.copied_from = digests

        fields, below = seen.copy_of_fields(), [*below, *read_only]
        self._merge_keywords(seen, below, is_seeded=start is None)
        syntax = self._watcher.description
        needed = [DESCRIPTION] if self._role == INSIDE else [DESCRIPTION, TIFF_DESCRIPTION]
        merge = DescriptionMerge(seen, syntax, self._wishes[syntax.task], outcome)
        merge.run(_hidden(seen, below, syntax), needed)

        is_added = any(not label.by_edit for label in outcome.added)
        is_needed = outcome.changes_anything if start else is_added
        if not (is_needed or (change.is_new and self._targets.out)):
            return
        change.seen_after = seen
        if self._role != INSIDE:
            packet = packet or Packet(self._content(source, seen) if source else None)
            packet.change(fields, seen.fields)
            change.after = packet.content()
            written = xmp.fields_in(change.after, places.FIELDS, change.path)
            seen.fields = keywords.uncut(written, self._watcher.keywords.labels(seen.fields))
            seen.digest = places.digest_of(change.after)

    def _merge_keywords(self, seen: LastSeen, below: list[LastSeen], *, is_seeded: bool) -> None:
        """Lightroom and darktable do not keep digiKam's field up, so theirs do not get it."""
        syntax, folder = self._watcher.keywords, self._file.location.rpartition("/")[0]
        is_inside = self._role == INSIDE
        is_plain = is_inside or (folder and self._targets.follows_darktable(folder))
        first = (SUBJECT, LIGHTROOM) if is_plain else (SUBJECT, LIGHTROOM, DIGIKAM)
        merge = KeywordMerge(seen, syntax, self._wishes[syntax.task], self._outcome)
        if is_seeded and (hidden := [label for each in below for label in syntax.meant(each)]):
            merge.fill([*first, *(n for n in syntax.names if n in seen.fields)], hidden, anew=True)
        needed = first if is_inside or is_seeded else ()
        merge.run(_hidden(seen, below, syntax), first, needed)

    def _seed(self) -> dict[str, seeding.Element]:
        shared = [self._file.places[role] for role in self._targets.shared(self._file)]
        return seeding.seed(self._file.location, shared, self._reading.encoding)

    def _seeded(
        self, below: Sequence[LastSeen], read_only: Sequence[LastSeen]
    ) -> tuple[Packet, LastSeen]:
        """A new sidecar. Its labels are copies that we made, and keep their origins."""
        packet, seen, properties = Packet(), LastSeen(is_our_file=True), self._seed()
        for name, value in properties.items():
            packet.put(name, value)
        seeding.follow(packet, seen, properties)
        seen.fields = xmp.fields_in(packet.content(), places.FIELDS, self.change.path)
        syntax: Syntax = self._watcher.keywords
        left_over = {
            x for each in below for x in {*syntax.labels(each.fields)} - {*syntax.meant(each)}
        }
        before = seen.copy_of_fields()
        seen.fields |= {
            n: [x for x in keywords.apart(before[n], before) if x not in left_over]
            for n in before.keys() & {SUBJECT}
        }
        # The description that is read may be IPTC's or an export's, and not that of the XMP.
        syntax = self._watcher.description
        shown = [x for each in (*below[:1], *read_only) for x in syntax.labels(each.fields)[-1:]]
        if shown and len(below) < 2 and shown[-1:] != syntax.labels(before)[-1:]:
            seen.fields |= {DESCRIPTION: [seeding.fit_for_xml(shown[-1])]}
        packet.change(before, seen.fields)
        for syntax in (self._watcher.keywords, self._watcher.description):
            seen.ours |= {n: sorted(syntax.item_keys(seen.fields, n)) for n in syntax.names}
            for each in below:
                seen.origins_of(syntax.task).update(each.origins.get(syntax.task, {}))
        return packet, seen


def _hidden(seen: LastSeen, below: Sequence[LastSeen], syntax: Syntax) -> list[str]:
    """The labels that a place would hide once it has its own. It learns of their origins too.

    There are none once it has had such fields, since what it lacks may then be lacking on purpose.
    """
    if any(name in seen.fields or seen.removed.get(name) for name in syntax.names):
        return []
    for each in below:
        seen.origins_of(syntax.task).update(each.origins.get(syntax.task, {}))
    return [label for each in below for label in syntax.meant(each)]
