"""Scores as a table for the terminal."""

from collections.abc import Mapping


def format_scores(values: Mapping[str, float | int | None], unavailable: Mapping[str, str]) -> str:
    """One line a score, then each reason for a missing score, once. No final newline."""
    cells = {key: _cell(value) for key, value in values.items()}
    left = max(map(len, cells), default=0)
    right = max(map(len, cells.values()), default=0)
    lines = [f"{key:<{left}}  {cell:>{right}}" for key, cell in cells.items()]
    keys_of: dict[str, list[str]] = {}
    for key, reason in unavailable.items():
        keys_of.setdefault(reason, []).append(key)
    lines += [f"No {', '.join(keys)}: {reason}" for reason, keys in keys_of.items()]
    return "\n".join(lines)


def _cell(value: float | int | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
