"""`lyn audit`."""

import argparse
import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from lyn_tf.app.cli.flags import add_settings, check_at_least, given
from lyn_tf.core.console import printable, say
from lyn_tf.core.files import check_replaceable, csv_text, write_text
from lyn_tf.review.audit.finding import Finding, Kind
from lyn_tf.review.auditing import audit
from lyn_tf.runs.config import HARDWARE, Config, names_in
from lyn_tf.runs.of_folder import runs_at
from lyn_tf.runs.overrides import READING

SHOWN = 30
# The mark tells Excel that the file is UTF-8.
_HEADER = "\ufeff" + csv_text([[field.name for field in dataclasses.fields(Finding)]])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="FOLDER_OR_RUN", help="A folder of pictures, or a run.")
    parser.add_argument(
        "--kind", nargs="+", choices=get_args(Kind), help="List only findings of these kinds."
    )
    parser.add_argument(
        "--top", type=int, metavar="N", help=f"List the worst N. [{SHOWN} as text, otherwise all]"
    )
    parser.add_argument("--json", action="store_true", help="Print a line of JSON a finding.")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="Write the findings to a table.")
    reading = ("data", *READING, "collection", "max_images", "cache_dir", *names_in(HARDWARE))
    add_settings(parser, Config, only=(*reading, "task", "encoder"))


def run(arguments: argparse.Namespace) -> None:
    check_at_least("--top", arguments.top, 1)
    if arguments.csv:
        check_replaceable(arguments.csv, [_HEADER], "table of findings")
    found = audit(runs_at(arguments.run, **given(arguments, Config))[0])
    found = [each for each in found if not arguments.kind or each.kind in arguments.kind]
    if arguments.csv:
        rows = map(dataclasses.astuple, found[: arguments.top])
        write_text(arguments.csv, _HEADER + csv_text(rows))
        say(f"Findings written to {arguments.csv}: {len(found[: arguments.top]):,}.")
    if arguments.json:
        for each in found[: arguments.top]:
            print(json.dumps(dataclasses.asdict(each), ensure_ascii=False))
    elif not arguments.csv:
        _show(found, arguments.top or SHOWN)


def _show(found: Sequence[Finding], most: int) -> None:
    if not found:
        print("Nothing looks wrong.")
        return
    for each in found[:most]:
        label = f': "{each.label}"' if each.label else ""
        print(printable(f"{each.score:.2f}  {each.kind:<9}  {each.image}{label}"))
        print(printable(f"{'':17}{each.reason}"))
    counts = Counter(each.kind for each in found).most_common()
    print(f"\nIn all: {', '.join(f'{kind} {count:,}' for kind, count in counts)}.")
    if len(found) > most:
        print(f"These are the worst {most:,}. For more, give --top N, --csv FILE or --json.")
