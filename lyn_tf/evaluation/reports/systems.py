"""Groups the seeds of one method into a system, and names each system."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lyn_tf.core.console import printable
from lyn_tf.evaluation.reports.outputs import Output


@dataclass(frozen=True)
class System:
    """`outputs` has one entry a seed."""

    name: str
    outputs: Sequence[Output]

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(each.run.description.config.seed for each in self.outputs if each.run)

    @property
    def is_human(self) -> bool:
        return self.outputs[0].held_out


def group_by_system(outputs: Sequence[Output], given: Mapping[Path, str]) -> list[System]:
    """In the order given. A seed that comes twice is no new evidence, so it stands apart.

    `given` has names for some paths.
    """
    groups: list[list[Output]] = []
    for output in outputs:
        fitting = (each for each in groups if all(_differ_by_seed(output, o) for o in each))
        if (found := next(fitting, None)) is None:
            groups.append([output])
        else:
            found.append(output)

    firsts = [each[0] for each in groups]
    choices = [
        [given.get(first.path) or _short_name(first, firsts) for first in firsts],
        [first.path.resolve().name for first in firsts],
        ["/".join(first.path.resolve().parts[-2:]) for first in firsts],
        [str(first.path.resolve()) for first in firsts],
    ]
    names = choices[0]
    for longer in choices[1:]:
        uses = Counter(names)
        names = [new if uses[name] > 1 else name for name, new in zip(names, longer, strict=True)]
    return [System(storable_line(name), each) for name, each in zip(names, groups, strict=True)]


def storable_line(text: str) -> str:
    """One line that any file can hold, even of a file name that is not UTF-8."""
    return printable(text).encode(errors="backslashreplace").decode()


def _settings(output: Output) -> dict[str, Any]:
    """What makes a run what it is, but for its seed."""
    if output.run is None:
        return {}
    settings = output.run.with_settings(**output.decoding).config.identity()
    return settings | {"seed": None, "objective": output.run.description.objective}


def _differ_by_seed(one: Output, other: Output) -> bool:
    """A seed may also draw the training data, where each run's `data_seed` is its seed."""
    if one.run is None or other.run is None:
        return False
    ours, theirs = one.run.description, other.run.description
    settings = [_settings(output) | {"data_seed": None} for output in (one, other)]
    if settings[0] != settings[1] or ours.config.seed == theirs.config.seed:
        return False
    if ours.config.data_seed == theirs.config.data_seed:
        return ours.data_digest == theirs.data_digest
    drawn = all(each.config.data_seed == each.config.seed for each in (ours, theirs))
    return drawn and ours.config.data == theirs.config.data


def _short_name(output: Output, others: Sequence[Output]) -> str:
    """A file's stem, or the method with the settings in which its runs differ."""
    if not (own := _settings(output)):
        return output.path.stem
    peers = [each for each in map(_settings, others) if each.get("method") == own["method"]]
    telling = [
        f"{name}={'default' if value is None else value}"
        for name, value in own.items()
        if any(peer[name] != value for peer in peers)
    ]
    if len(telling) > 3:  # a preset, say
        return output.path.resolve().name
    return " ".join([own["method"], *telling])
