"""`lyn run`."""

import argparse
import dataclasses
import json
from pathlib import Path

from lyn_tf.app.cli.flags import add_settings, given
from lyn_tf.app.pipelines.pipeline import read_pipeline
from lyn_tf.app.pipelines.running import run_pipeline
from lyn_tf.core.console import printable
from lyn_tf.runs.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="FILE", help="A pipeline, such as pipelines/toy.toml.")
    parser.add_argument("--out", metavar="DIR", default="runs", help="Holds the runs. [runs]")
    parser.add_argument(
        "--data-root", metavar="DIR", help="Where the file's paths start. [the file's folder]"
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--dry-run", action="store_true", help="List the runs, and start none.")
    action.add_argument("--report-only", action="store_true", help="Report on the finished runs.")
    parser.add_argument("--json", action="store_true", help="Print the tables as JSON.")
    add_settings(
        parser, Config, only={field.name for field in dataclasses.fields(Config)} - {"out"}
    )


def run(arguments: argparse.Namespace) -> None:
    overrides, out = given(arguments, Config), Path(arguments.out).expanduser()
    del overrides["out"]
    root = Path(arguments.data_root).expanduser() if arguments.data_root else None
    pipeline = read_pipeline(Path(arguments.pipeline), out, root, overrides)
    if arguments.dry_run:
        for planned in pipeline.runs:
            print(json.dumps({"run": planned.config.out} | planned.settings))
        return
    folder = out / "reports" / pipeline.path.stem
    tables = run_pipeline(pipeline, folder, train=not arguments.report_only)
    if arguments.json:
        print(json.dumps({name: table.to_json() for name, table in tables.items()}))
        return
    for name, table in tables.items():
        print(f"\nOn {name}, the mean ± the standard deviation over seeds:\n{table.plain()}")
    print(printable(f"Tables, plots and the comparison are in {folder}."))
