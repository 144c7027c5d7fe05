"""The error for a path that needs one of the extras in pyproject.toml."""

from importlib.util import find_spec

from lyn_tf.core.errors import LynError


def missing_extra(extra: str, needer: str) -> LynError:
    fix = f'run `pip install ".[{extra}]"` in the checkout of lyn_tf'
    return LynError(f"{needer} needs the {extra} extra, which is not installed: {fix}")


def require_extra(extra: str, module: str, needer: str) -> None:
    """Looks for the extra's `module` without importing it, which may take seconds."""
    if find_spec(module) is None:
        raise missing_extra(extra, needer)
