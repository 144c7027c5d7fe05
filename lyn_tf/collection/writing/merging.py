"""Merges a picture's wishes into the XMP, IPTC and EXIF fields of one of its places.

Only what we wrote is ever taken out. The one exception is a description that gives way to another.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from lyn_tf.collection.last_seen import ANSWER, MACHINE, LastSeen
from lyn_tf.collection.syntax import Description, Keywords, Syntax, covered
from lyn_tf.collection.writing.changes import Outcome
from lyn_tf.collection.writing.wishes import Label, Wishes
from lyn_tf.data import keywords
from lyn_tf.data.keywords import (
    DARKTABLE,
    DESCRIPTION,
    DIGIKAM,
    FLAT,
    HIERARCHIES,
    IPTC_CAPTION,
    IPTC_CAPTION_BYTES,
    IPTC_KEYWORDS,
    LEVELS,
    LIGHTROOM,
    SUBJECT,
    WINDOWS_KEYWORDS,
)

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Merge:
    """Changes `seen` into what its place should say, and tells of that in `outcome`.

    Args:
        seen: a copy of what the place says now.
        syntax: that of the wishes' task.
        wishes: for the picture.
        outcome: is added to.
    """

    def __init__(self, seen: LastSeen, syntax: Syntax, wishes: Wishes, outcome: Outcome) -> None:
        self.seen, self.fields, self.syntax = seen, seen.fields, syntax
        self.wishes, self.outcome, self.origins = wishes, outcome, seen.origins_of(syntax.task)
        self._added, self._removed = list[str](), dict[str, str]()
        # A place that we have never written to is its owner's to keep in step.
        is_kept_up = seen.is_our_file or any(map(seen.ours.get, syntax.names))
        self.wanted = [label for label in wishes.labels if is_kept_up or not label.by_edit]

    def origin(self, label: str) -> str | None:
        key = self.syntax.key
        return next((how for x, how in self.origins.items() if key(x) == key(label)), None)

    def set_origin(self, label: str, origin: str | None) -> None:
        for own in [x for x in self.origins if self.syntax.key(x) == self.syntax.key(label)]:
            del self.origins[own]
            label = own
        if origin:
            self.origins[label] = origin

    def tell_added(self, label: Label, *, is_new: bool) -> None:
        self.outcome.added.append(label)
        if is_new and not label.by_edit:
            self.set_origin(label.text, MACHINE if label.by_machine else ANSWER)
        self._added += [label.text] * is_new

    def tell_removed(self, label: str) -> None:
        self.outcome.removed.append(label)
        self._removed[self.syntax.key(label)] = self.origin(label) or ""
        self.set_origin(label, None)

    def confirm(self) -> None:
        """What the machine wrote and a person has accepted since loses its mark."""
        marked = set(map(self.syntax.key, self.fields.get(self.syntax.mark, ())))
        for label in self.wishes.labels:
            origin, is_marked = self.origin(label.text), self.syntax.key(label.text) in marked
            is_there = self.syntax.holders(self.fields, label.text)
            if not label.by_machine and is_there and (origin == MACHINE or is_marked):
                self.set_origin(label.text, None if label.by_edit else ANSWER)
                self.outcome.confirmed.append(label.text)

    def finish(self) -> None:
        """Brings the machine's mark, and what darktable may not have read, up to date."""
        mark, task = self.syntax.mark, self.syntax.task
        for label in [x for x in self.origins if not self.syntax.holders(self.fields, x)]:
            del self.origins[label]
        if self._added or self._removed:
            unread = self.seen.unread.get(task, {})
            removed = unread.get("removed", {}) | self._removed
            self.seen.unread[task] = {"added": self._added or unread.get("added", [])}
            self.seen.unread[task]["removed"] = removed
        if mark and self.outcome.changes_anything:
            self.fields[mark] = [x for x, origin in self.origins.items() if origin == MACHINE]
            if not self.fields[mark]:
                del self.fields[mark]

    def remark(self, text: str) -> None:
        if self.wishes.is_asked_for:
            self.outcome.remarks.append(text)

    def leave_out_what_xmp_cannot_hold(self) -> None:
        for label in [label for label in self.wanted if _NOT_IN_XML.search(label.text)]:
            self.remark(f"XMP cannot hold the control character in {label.text!r}")
            self.wanted.remove(label)


class KeywordMerge(Merge):
    """A tag goes into each field of keywords that the place has, and no other field is made."""

    syntax: Keywords

    def run(self, hidden: Sequence[str], first: Sequence[str], needed: Sequence[str] = ()) -> None:
        """Merges.

        Args:
            hidden: the tags of other places, which this one would hide once it has keywords.
            first: the fields to make if the place has none.
            needed: fields to make in any case, once a tag is written.
        """
        is_lacking = (not self.syntax.holders(self.fields, label.text) for label in self.wanted)
        if any(is_lacking):  # Once we write to it, it is kept up.
            self.wanted = [*self.wishes.labels]
        self.leave_out_what_xmp_cannot_hold()
        for odd in [label for label in self.wanted if _is_odd(label.text)]:
            self.remark(f"{odd.text!r} is left out, since in XMP a bar stands between levels")
            self.wanted.remove(odd)
        self.confirm()
        before = self.seen.copy_of_fields()
        doubted = dict.fromkeys([*self.origins, *self.wishes.rejected])
        withdrawn = [x for x in doubted if self.wishes.withdraws(x, self.origin(x))]
        for label in withdrawn:
            self._take_out(label)

        names = [name for name in self.syntax.names if name in self.fields]
        if DARKTABLE in self.fields:
            first = needed = (SUBJECT, LIGHTROOM)
        # A plain field cannot show that a tag has levels, or that `salt, pepper` is one tag.
        are_plain = (
            LEVELS not in x.text and not keywords.parts_of(x.text)[1:] for x in self.wanted
        )
        if names and {*HIERARCHIES}.isdisjoint(names) and not all(are_plain):
            needed = (*needed, LIGHTROOM)
        names = [*(names or first), *needed]
        if lacking := [label for label in self.wanted if self._lacking(label, names)]:
            self.fill(names, hidden)
            for wanted in self.wanted:
                if not self._add(wanted) and wanted in lacking:  # It came with the hidden ones.
                    self.tell_added(wanted, is_new=True)

        for key, text in {self.syntax.key(x): x for x in reversed(withdrawn)}.items():
            had, has = (self._explicit(each, text) for each in (before, self.fields))
            if had - has:
                self.tell_removed(text)
                for name in had - has:
                    self.seen.note_removal(name, key)
        self.finish()

    def fill(self, names: Sequence[str], hidden: Sequence[str], *, anew: bool = False) -> None:
        """A program may read only the field that it prefers, so a new one lists every keyword."""
        kept_up = {name: [*items] for name, items in keywords.kept_up(self.fields).items()}
        own = self.syntax.meant(LastSeen(kept_up, removed=self.seen.removed))
        for name in (name for name in names if anew or name not in self.fields):
            self.fields.setdefault(name, [])
            for label in (*own, *hidden):
                if anew or not self.wishes.withdraws(label, self.origin(label)):
                    self._put(label, name)

    def _explicit(self, fields: keywords.Fields, label: str) -> set[str]:
        syntax = self.syntax
        return {n for n in syntax.names if syntax.item_key(label, n) in syntax.item_keys(fields, n)}

    def _take_out(self, label: str) -> None:
        syntax, fields = self.syntax, self.fields
        others = [x for x in syntax.labels(fields) if syntax.key(x) != syntax.key(label)]
        needed = {key for other in others if LEVELS in other for key in covered(other)}
        if LEVELS in label:  # Its levels may stand in a plain field, unless others need them.
            paths = (*fields.get(LIGHTROOM, ()), *fields.get(DIGIKAM, ()))
            needed |= {syntax.key(path) for path in paths}
        for name in fields.keys() & syntax.names:
            keys = covered(label) - needed if name in FLAT else {syntax.item_key(label, name)}
            ours = self.seen.ours.get(name, [])
            fields[name] = [x for x in fields[name] if syntax.key(x) not in keys.intersection(ours)]
            self.seen.ours[name] = [key for key in ours if key not in keys]

    def _lacking(self, label: Label, names: Sequence[str]) -> list[str]:
        """The fields that should get it. One of the user's own hierarchies may cover it there."""
        syntax, text = self.syntax, label.text
        if label.by_machine and self.origin(text):
            return []
        ours = {(n, syntax.item_key(x, n)) for x in self.origins for n in names}
        if self.origin(text):  # A person may have left only a hierarchy of ours that covers it.
            ours.clear()
        theirs = {
            name: [x for x in self.fields.get(name, ()) if (name, syntax.key(x)) not in ours]
            for name in names
        }
        there = self._explicit(self.fields, text)
        lacking = [n for n in names if n not in there and not syntax.holds(theirs, n, text)]
        return [name for name in lacking if _fits(syntax.item(text, name), name)]

    def _add(self, label: Label) -> bool:
        syntax, names = self.syntax, [name for name in self.syntax.names if name in self.fields]
        if not (lacking := self._lacking(label, names)):
            return False
        held = syntax.labels(self.fields)
        is_new = not any(
            syntax.key(label.text) in ({syntax.key(x)} if self.origin(x) else covered(x))
            for x in held
        )
        meant = syntax.meant(self.seen)
        for name in lacking:
            # A plain keyword that is a level of the new tag must stay a keyword of its own.
            for plain in (x for x in meant if LEVELS not in x and LEVELS in label.text):
                if syntax.key(plain) in covered(label.text):
                    self._put(plain, name)
            self._put(label.text, name)
        self.tell_added(label, is_new=is_new)
        return True

    def _put(self, label: str, name: str) -> None:
        item = self.syntax.item(label, name)
        is_new = self.syntax.key(item) not in self.syntax.item_keys(self.fields, name)
        if is_new and _fits(item, name) and not _NOT_IN_XML.search(item):
            self.fields[name].append(item)
            self.seen.claim(name, self.syntax.key(item))


class DescriptionMerge(Merge):
    """The newest caption is written, unless a person's own stands there and was not rejected."""

    syntax: Description

    def run(self, hidden: Sequence[str], needed: Sequence[str]) -> None:
        """`hidden` are other places' descriptions, and `needed` the fields that get a new one."""
        self.leave_out_what_xmp_cannot_hold()
        self.confirm()
        syntax, own = self.syntax, self.syntax.labels(self.fields)
        people = [label for label in self.wishes.labels if not label.by_machine]
        new = next(reversed(people or self.wishes.labels), None)
        if new and new in self.wanted:
            theirs = [x for x in own or hidden if not self._gives_way(x, new)]
            is_shown = bool(own) and syntax.key(own[-1]) == syntax.key(new.text)
            if not theirs or (is_shown and not new.by_machine):
                names = [DESCRIPTION] if DARKTABLE in self.fields else needed
                self._write(new, names, [*theirs] * new.by_edit, people)
            elif not new.by_machine:
                self.remark(
                    f"its description stays, so {new.text!r} is not written: to replace "
                    f"{theirs[-1]!r}, reject that"
                )
        for text in syntax.labels(self.fields):
            if self.wishes.withdraws(text, self.origin(text)):
                names = syntax.holders(self.fields, text)
                if names := [n for n in names if syntax.key(text) in self.seen.ours.get(n, ())]:
                    self._replace(names, text, None)
                    self.tell_removed(text)
        self.finish()

    def _gives_way(self, text: str, new: Label) -> bool:
        key = self.syntax.key
        is_rejected = key(text) in map(key, self.wishes.rejected)
        is_a_copy = any(key(text) in self.seen.ours.get(name, ()) for name in self.syntax.names)
        may_go = is_rejected and (is_a_copy or not new.by_machine)
        return key(text) == key(new.text) or bool(self.origin(text)) or may_go

    def _write(
        self, new: Label, needed: Sequence[str], staying: Sequence[str], people: Sequence[Label]
    ) -> None:
        syntax, own = self.syntax, self.syntax.labels(self.fields)
        is_new = not syntax.holders(self.fields, new.text)
        names = [n for n in syntax.names if self.fields.get(n) or n in needed]
        names = [n for n in names if not any(syntax.holds(self.fields, n, x) for x in staying)]
        if not (names := [n for n in names if not syntax.holds(self.fields, n, new.text)]):
            return
        if not is_new and (new.by_machine or new.by_edit) and not any(map(self.fields.get, names)):
            return
        for old in (x for x in own if {*syntax.holders(self.fields, x)} & {*names}):
            self._replace([n for n in syntax.holders(self.fields, old) if n in names], old, None)
            self.tell_removed(old)
        for name in names:
            self._replace([name], None, new.text if _fits(new.text, name) else None)
        self.tell_added(new, is_new=is_new)
        for other in (x for x in people[:-1] if is_new and not x.by_edit):
            self.remark(
                f"XMP holds one description, so {other.text!r}, accepted earlier, is left out"
            )

    def _replace(self, names: Sequence[str], old: str | None, new: str | None) -> None:
        for name in names:
            self.fields[name] = [new] if new else []
            self.seen.ours[name] = [self.syntax.key(new)] if new else []
            if old:
                self.seen.note_removal(name, self.syntax.key(old))


def _fits(text: str, name: str) -> bool:
    """IPTC has no sure way to hold other letters than ASCII's, and Windows' field is one text."""
    if name in (IPTC_KEYWORDS, IPTC_CAPTION):
        longest = keywords.IPTC_KEYWORD_BYTES if name == IPTC_KEYWORDS else IPTC_CAPTION_BYTES
        return text.isascii() and len(text) <= longest
    return name != WINDOWS_KEYWORDS or ";" not in text


@lru_cache(maxsize=65536)
def _is_odd(tag: str) -> bool:
    """Whether a tag would not be read back as it is, as with `:|` or `a | b`."""
    return keywords.tags_in({LIGHTROOM: [tag]}) != [tag]
