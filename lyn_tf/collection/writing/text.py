"""Merges a picture's wishes into a text file, in that file's own style."""

import json
import re
from collections.abc import Sequence

from lyn_tf.collection.syntax import TEXT, TextLines, TextTags, lines_in
from lyn_tf.collection.writing.merging import Merge
from lyn_tf.data.meaning import is_sentence, spaced
from lyn_tf.data.readers.tag_lists import LINES


class TextMerge(Merge):
    """New labels go to the end of the file."""

    syntax: TextLines

    def run(self, *, adds: bool = True) -> None:
        syntax, text = self.syntax, "".join(self.fields.get(TEXT, ()))
        self.confirm()
        self.outcome.confirmed.clear()  # A text file has no mark to take off.
        for label in syntax.parse(text):
            is_ours = syntax.key(label) in self.seen.ours.get(TEXT, ())
            if is_ours and self.wishes.withdraws(label, self.origin(label)):
                text = self._without(text, label)
                self.seen.ours[TEXT].remove(syntax.key(label))
                self.seen.note_removal(TEXT, syntax.key(label))
                self.tell_removed(label)
        present = set(map(syntax.key, syntax.parse(text)))
        new = [
            x for x in self.wanted if adds and not x.by_edit and syntax.key(x.text) not in present
        ]
        if new:
            text = self._extended(text, [" ".join(label.text.split()) for label in new])
        for each in new:
            self.seen.claim(TEXT, syntax.key(each.text))
            self.tell_added(each, is_new=True)
        self.fields[TEXT] = [text]

    def _extended(self, text: str, labels: Sequence[str]) -> str:
        """Where a tag holds a separator, the file becomes a JSON list, which is never misread."""
        ended = (
            text if not text.strip("\ufeff") or text.endswith(("\n", "\r")) else text + _end(text)
        )
        longer = ended + "".join(label + _end(text) for label in labels)
        if not isinstance(syntax := self.syntax, TextTags):
            return longer
        lines, body, sign = lines_in(text), text.rstrip(), syntax.separator
        if not (sign in (LINES, r"\n") or lines[1:] or (lines and is_sentence(lines[0]))):
            is_spaced = sign in (",", ";") and (sign not in body or f"{sign} " in body)
            joint = sign.replace(r"\t", "\t") + " " * is_spaced
            line = joint.join(filter(None, [body.removesuffix(sign) if lines else "", *labels]))
            longer = line + (text[len(body) :] if lines else _end(text))
        tags = [*syntax.parse(text), *labels]
        # The separator is guessed from all the files, so this one must not speak for another.
        own = syntax.separator_of(["\n".join(lines_in(longer))])
        is_misleading = own and syntax.parse(longer, own) != tags and any(own in x for x in labels)
        return longer if syntax.parse(longer) == tags and not is_misleading else _listed(tags, text)

    def _without(self, text: str, label: str) -> str:
        """Cuts out the label with its line, or with one separator, where that leaves the rest."""
        syntax = self.syntax
        rest = [x for x in syntax.parse(text) if syntax.key(x) != syntax.key(label)]
        word, sign = re.escape(label), r"[ \t]*[^\w\s][ \t]*|[ \t]"
        line = rf"(?m)(?:^|(?<=\r)|(?<=\ufeff))[ \t]*{word}[ \t]*(?:\r\n|\r|\n|\Z)"
        for pattern in (line, rf"(?:{sign}){word}", rf"{word}(?:{sign})"):
            for found in re.finditer(pattern, text):
                if syntax.parse(shorter := text[: found.start()] + text[found.end() :]) == rest:
                    return shorter
        if isinstance(syntax, TextTags):
            return _listed(rest, text) if rest else ""
        return "".join(x for x in text.splitlines(keepends=True) if spaced(x) != spaced(label))


def _listed(tags: Sequence[str], text: str) -> str:
    return json.dumps(tags, ensure_ascii=False) + _end(text)


def _end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
