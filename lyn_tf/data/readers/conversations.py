"""Records that hold a chat about a picture, in LLaVA's `conversations` or as `messages`."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

from lyn_tf.data.readers.columns import Rows, image_columns, text_columns
from lyn_tf.data.readers.values import items_of
from lyn_tf.data.reading import Reading
from lyn_tf.data.tasks import QUESTIONS

_ASKING, _ANSWERING = re.compile("human|user"), re.compile("gpt|assistant|model|bot")
_PICTURE = re.compile(r"(?:Picture \d+: *)?<img>([^<>]*)</img>|<\|?image(?:_\d+)?\|?>")


def as_columns(
    header: Sequence[str], rows: Rows, reading: Reading, source: str
) -> tuple[Sequence[str], Rows, Reading, list[str]]:
    """Puts each chat's first answer in its place, or for questions all that was asked.

    Later answers reply to narrower questions, so they are no captions. Also returns notes.
    """
    chats = (i for i in range(len(header)) if any(_turns(row[i]) for _, row in rows[:20]))
    if (at := next(chats, None)) is None:
        return header, rows, reading, []
    if not reading.text_column and not text_columns(header, reading, source):
        reading = dataclasses.replace(reading, text_column=header[at])
    are_questions = reading.task == QUESTIONS.name
    speaker = _ASKING if are_questions else _ANSWERING
    changed, later = [], 0
    for place, row in rows:
        turns = [(role, *_content(value)) for role, value in _turns(row[at])]
        texts = [t for role, t, _ in turns if speaker.fullmatch(role)]
        later += 0 if are_questions else len(texts[1:])
        label = texts if are_questions else "".join(texts[:1])
        pictures = [picture for *_, shown in turns for picture in shown]
        changed.append((place, [*row[:at], label, *row[at + 1 :], pictures]))
    notes = [f"Answers after a chat's first are left out: {later:,}."] if later else []
    if any(row[-1] for _, row in changed) and not reading.image_column:
        has_own = any("id" not in header[i].lower() for i in image_columns(header, reading, source))
        if not has_own:
            return [*header, "image"], changed, reading, notes
    return header, [(place, row[:-1]) for place, row in changed], reading, notes


def _turns(cell: Any) -> list[tuple[str, Any]]:
    """Who speaks in each turn, and what."""
    if isinstance(cell, str) and re.match(r'\s*\[\s*\{\s*"', cell):
        try:
            cell = json.loads(cell, strict=False)
        except (ValueError, RecursionError):
            return []
    turns = []
    for turn in cell if isinstance(cell, list) else ():
        if isinstance(turn, dict) and (role := turn.get("role") or turn.get("from")):
            turns.append((str(role).lower(), turn.get("content") or turn.get("value")))
        elif isinstance(turn, dict) and "assistant" in turn:
            turns += [(role, turn.get(role)) for role in ("user", "assistant")]
    return [turn for turn in turns if _ASKING.fullmatch(turn[0]) or _ANSWERING.fullmatch(turn[0])]


def _content(value: Any) -> tuple[str, list[Any]]:
    """A turn's text, and the pictures that it names."""
    texts, pictures = [], []
    for part in items_of(value):
        if isinstance(part, dict):
            shown = next(filter(None, map(part.get, ("image", "image_url", "url", "path"))), None)
            pictures += [shown.get("url", shown) if isinstance(shown, dict) else shown]
            part = part.get("text")
        if isinstance(part, str):
            pictures += _PICTURE.findall(part)
            texts.append(_PICTURE.sub("", part).strip())
    return " ".join(filter(None, texts)), list(filter(None, pictures))
