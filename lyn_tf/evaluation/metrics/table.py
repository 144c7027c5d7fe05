"""Scores as a table for the terminal."""

from collections.abc import Mapping

from tabulate import tabulate


def format_scores(values: Mapping[str, float | int | None], unavailable: Mapping[str, str]) -> str:
    """Gives each score a line, then says why any are missing. There is no final newline."""
    rows = [(key, _cell(value)) for key, value in values.items()]
    table = tabulate(rows, tablefmt="plain", colalign=("left", "right"), disable_numparse=True)
    lines = table.splitlines()
    keys_of: dict[str, list[str]] = {}
    for key, reason in unavailable.items():
        keys_of.setdefault(reason, []).append(key)
    lines += [f"No {', '.join(keys)}: {reason}" for reason, keys in keys_of.items()]
    return "\n".join(lines)


def _cell(value: float | int | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
