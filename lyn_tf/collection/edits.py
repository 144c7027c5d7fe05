"""Finds what people have changed in one picture's files since they were last seen.

For one label, over all the fields of all the picture's places:

    it was nowhere, and now is somewhere      a person added it: a yes
    it has left a field, and entered none     a person removed it: a no
    it is back in a field that it once left   a person added it again: a yes
    it has entered more fields                a program copied it, which says nothing

Some changes may not have been meant. A sidecar may be gone, darktable may have saved over one that
it never read, or a picture may have been stripped of all its metadata. What we had written there is
then *held*: neither rejected nor written again.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from lyn_tf.collection.decisions import Kind
from lyn_tf.collection.last_seen import MACHINE, LastSeen, Places
from lyn_tf.collection.places import is_a_copy_elsewhere
from lyn_tf.collection.syntax import Description, Keywords, Syntax
from lyn_tf.data import keywords
from lyn_tf.data.keywords import DARKTABLE, DESCRIPTION, DIGIKAM, SUBJECT
from lyn_tf.data.xmp import TOOLKIT

Holders = set[tuple[str, str]]  # roles, each with a field


class Edit(NamedTuple):
    """A statement that follows from a change. One that `yields` gives way to any answer."""

    kind: Kind
    label: str
    value: bool
    role: str
    yields: bool = False


class Comparison:
    """One task's labels in a picture's places, `before` and `now`.

    `now` must begin as a copy of `before` with the new fields. `edits` brings the rest up to date.

    Args:
        syntaxes: that of each role which can hold the task's labels.
        before: the places as last seen. Of those that have no entry, the file is new.
        now: the places that are there.
        unknown: roles that are seen for the first time, so that nothing in them is a change.
        returned: roles whose files had vanished. They may be new ones, so they have lost nothing.
        stripped: roles that have lost all their metadata, which is no verdict on any label.
    """

    def __init__(
        self,
        syntaxes: Mapping[str, Syntax],
        before: Places,
        now: Places,
        unknown: Collection[str] = (),
        returned: Collection[str] = (),
        stripped: Collection[str] = (),
    ) -> None:
        self._syntaxes, self._unknown, self._returned = syntaxes, unknown, returned
        self._stripped = stripped
        self._now = {role: seen for role, seen in now.items() if role in syntaxes}
        self._before = {role: seen for role, seen in before.items() if role in syntaxes}
        for role, seen in self._now.items():
            if isinstance(syntaxes[role], Keywords) and DARKTABLE in seen.fields:
                earlier = self._before.get(role, seen)
                seen.fields = keywords.uncut(seen.fields, syntaxes[role].labels(earlier.fields))
        self._before |= {role: seen for role, seen in self._now.items() if role in unknown}
        self._overwritten = {role for role in self._now if self._was_overwritten(role)}

    def edits(self) -> list[Edit]:
        """In the order in which they are to be recorded."""
        found = [edit for role in self._unknown if role in self._now for edit in self._marks(role)]
        earlier, later = (self._labels_of_changed(each) for each in (self._before, self._now))
        for key, label in (earlier | later).items():
            was, now = (self._holders(places, label) for places in (self._before, self._now))
            was = {holder for holder in was if holder in now or holder[0] not in self._returned}
            if (gained := now - was) and was - now:
                self._pass_on(label, was, gained)
            elif gained and key in later:
                found += self._gained(label, was, gained)
            elif was - now and key in earlier:
                found += self._lost(label, was - now)
        rejected = {edit.label for edit in found if edit.kind == "answer" and not edit.value}
        for role in dict.fromkeys(e.role for e in found if e.label in rejected and not e.yields):
            if set(self._syntaxes[role].meant(self._now[role])) <= rejected:
                found.append(Edit("emptied", "", True, role))
        for role in self._now:
            self._forget_what_is_gone(role)
        return sorted(found, key=lambda edit: edit.kind == "answer" and edit.value)

    def _labels_of_changed(self, places: Places) -> dict[str, str]:
        """By their keys: the labels that `places` has in the roles whose fields have changed."""
        found: dict[str, str] = {}
        for role, syntax in self._syntaxes.items():
            old, new = (each.get(role, LastSeen()).fields for each in (self._before, self._now))
            if old != new and role in places:
                found |= {syntax.key(x): x for x in syntax.labels(places[role].fields)}
        return found

    def _holders(self, places: Places, label: str) -> Holders:
        return {
            (role, name)
            for role, seen in places.items()
            for name in self._syntaxes[role].holders(seen.fields, label)
        }

    def _origin(self, role: str, label: str) -> str | None:
        syntax = self._syntaxes[role]
        origins = self._before[role].origins.get(syntax.task, {}).items()
        return next((how for x, how in origins if syntax.key(x) == syntax.key(label)), None)

    def _lost(self, label: str, lost: Holders) -> Iterator[Edit]:
        meant = None
        for role, name in sorted(lost):
            syntax = self._syntaxes[role]
            is_ours = syntax.item_key(label, name) in self._before[role].ours.get(name, ())
            if role not in self._now or role in self._stripped:
                if self._origin(role, label) and not is_a_copy_elsewhere(role):
                    yield Edit("held", label, True, role)
            elif role in self._overwritten and is_ours:
                yield Edit("held", label, True, role)
            else:
                self._now[role].note_removal(name, syntax.key(label))
                meant = role
        if meant:
            yield Edit("answer", label, False, meant)

    def _gained(self, label: str, was: Holders, gained: Holders) -> Iterator[Edit]:
        role, syntax = min(gained)[0], self._syntaxes[min(gained)[0]]
        taken_back = self._now[role].unread.get(syntax.task, {}).get("removed", {})
        if self._by_darktable(role) and syntax.key(label) in taken_back:
            if taken_back[syntax.key(label)] == MACHINE:
                self._now[role].origins_of(syntax.task)[label] = MACHINE
        elif any(self._was_typed(label, *holder) for holder in gained):
            yield self._persons(label, role)
        elif self._is_marked(self._now, role, label) > self._is_marked(self._before, role, label):
            self._take_for_the_machines(role, label)
        elif not was or self._is_picked_out(label, was, gained):
            yield self._persons(label, role)
        else:
            self._pass_on(label, was, gained)

    def _is_marked(self, places: Places, role: str, label: str) -> bool:
        """A mark stays behind when another program removes the machine's label."""
        syntax, fields = self._syntaxes[role], places.get(role, LastSeen()).fields
        return syntax.key(label) in map(syntax.key, fields.get(syntax.mark, ()))

    def _was_typed(self, label: str, role: str, name: str) -> bool:
        """Whether it is back in a field that it had left, or has replaced another description."""
        if role not in self._before:
            return False
        syntax, before = self._syntaxes[role], self._before[role]
        if DARKTABLE in self._now[role].fields and DARKTABLE not in before.fields:
            return False  # On import, darktable gathers whatever it finds.
        if isinstance(syntax, Description) and syntax.labels({name: before.fields.get(name, ())}):
            return True
        return syntax.key(label) in before.removed.get(name, ())

    def _is_picked_out(self, label: str, was: Holders, gained: Holders) -> bool:
        """Whether a machine's label went to another place alone. A program would copy them all."""
        sources = {role for role, _ in was if self._origin(role, label) == MACHINE}
        return any(
            not self._syntaxes[target].holders(self._now[target].fields, other)
            for source in sources & self._now.keys()
            for target, _ in gained
            for other in self._syntaxes[source].labels(self._now[source].fields)
        )

    def _persons(self, label: str, role: str) -> Edit:
        for each, seen in self._now.items():
            syntax = self._syntaxes[each]
            origins = seen.origins_of(syntax.task)
            for own in [x for x in origins if syntax.key(x) == syntax.key(label)]:
                del origins[own]
        return Edit("answer", label, True, role)

    def _pass_on(self, label: str, was: Holders, gained: Holders) -> None:
        """A copy of the machine's label is the machine's, and one within our file is ours."""
        origins = {role: self._origin(role, label) for role, _ in was}
        for role, name in gained:
            syntax, seen = self._syntaxes[role], self._now[role]
            if origins.get(role):
                seen.claim(name, syntax.item_key(label, name))
            elif MACHINE in origins.values():
                seen.origins_of(syntax.task)[label] = MACHINE

    def _marks(self, role: str) -> Iterator[Edit]:
        """A label that is marked as the machine's and is not there was removed by someone."""
        syntax, seen = self._syntaxes[role], self._now[role]
        fields = keywords.kept_up(seen.fields)
        for label in seen.fields.get(syntax.mark, ()):
            self._take_for_the_machines(role, label)
            if not syntax.holders(fields, label):
                is_unsure = DARKTABLE in fields
                yield Edit("held" if is_unsure else "answer", label, is_unsure, role, yields=True)
                for name in syntax.names:
                    seen.note_removal(name, syntax.key(label))

    def _take_for_the_machines(self, role: str, label: str) -> None:
        syntax, seen = self._syntaxes[role], self._now[role]
        seen.origins_of(syntax.task)[label] = MACHINE
        for name in syntax.holders(seen.fields, label):
            seen.claim(name, syntax.item_key(label, name))

    def _by_darktable(self, role: str) -> bool:
        """Whether its last writer may be darktable, which writes through Exiv2."""
        fields = self._now[role].fields
        return DARKTABLE in fields and "Exiv2" in "".join(fields.get(TOOLKIT, ()))

    def _was_overwritten(self, role: str) -> bool:
        syntax, seen = self._syntaxes[role], self._now[role]
        added = seen.unread.get(syntax.task, {}).get("added", ())
        name = SUBJECT if isinstance(syntax, Keywords) else DESCRIPTION
        is_gone = bool(added) and not any(syntax.holds(seen.fields, name, x) for x in added)
        return is_gone and self._by_darktable(role)

    def _forget_what_is_gone(self, role: str) -> None:
        syntax, seen = self._syntaxes[role], self._now[role]
        before = self._before.get(role, seen)
        is_saved = before.digest != seen.digest and self._by_darktable(role)
        if is_saved and before.fields.get(DIGIKAM) == seen.fields.get(DIGIKAM):
            seen.unread.pop(syntax.task, None)
        origins = seen.origins_of(syntax.task)
        for label in [label for label in origins if not syntax.holders(seen.fields, label)]:
            del origins[label]
        for name in seen.ours.keys() & syntax.names:
            there = syntax.item_keys(seen.fields, name)
            seen.ours[name] = [key for key in seen.ours[name] if key in there]
