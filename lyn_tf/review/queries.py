"""What a search may be. It is checked before any model is loaded."""

from lyn_tf.core.errors import LynError

LONGEST_QUERY = 1000  # characters


def check_query(text: str, has_picture: bool) -> None:
    if not (text.strip() or has_picture):
        raise LynError("there is nothing to search for: give some words, or a picture")
    if len(text) > LONGEST_QUERY:
        raise LynError(f"the search has over {LONGEST_QUERY:,} characters: shorten it")
