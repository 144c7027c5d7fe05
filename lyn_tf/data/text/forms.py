"""Tells which tags differ only in form or in number, as `Sea-lion` and `sea lions` do."""

import re
import unicodedata
from collections.abc import Sequence

_PLURALS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))


class Forms:
    """Of `tags`, the commonest first. `by_letters` has each usual one under its singular's."""

    def __init__(self, tags: Sequence[str]) -> None:
        self.known, self.by_letters = set(map(letters_of, tags)), dict[str, str]()
        for tag in tags:
            self.by_letters.setdefault(self._singular(tag), tag)

    def usual(self, tag: str) -> str:
        return self.by_letters.get(self._singular(tag), tag)

    def _singular(self, tag: str) -> str:
        """The tag's letters, or those of its singular if that is a tag too."""
        letters = letters_of(tag)
        for plural, singular in _PLURALS:
            stem = letters.removesuffix(plural) + singular
            if letters.endswith(plural) and len(stem) > 2 and stem in self.known:
                return stem
        return letters


def letters_of(tag: str) -> str:
    """Without letter case, Latin accents, spaces, dashes, and punctuation at either end."""
    plain = unicodedata.normalize("NFKD", tag).casefold()
    plain = re.sub(r"(?<=[a-z])[\u0300-\u036f]+|(?<=\D)[\s_\-]+|[\s_\-]+(?=\D)|\u200b", "", plain)
    return plain.lstrip("#").strip(".,;:!'\"") or tag
