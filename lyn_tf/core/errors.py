"""The error that users see."""


class LynError(Exception):
    """A problem that the user can mend. Its message is one line: the place, the cause, the fix.

    The command line prints it and exits with status 2.

    Args:
        message: its line breaks become spaces.

    Example:
        >>> str(LynError("a.csv, line 3: no image;\\nadd one"))
        'a.csv, line 3: no image; add one'
    """

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))
