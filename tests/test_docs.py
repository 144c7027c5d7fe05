"""The commands, flags, names and links that the user docs show are all there."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

import lyn_tf
from lyn_tf.app.cli import COMMANDS, Parser
from lyn_tf.app.cli.flags import given

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parser_of(command):
    parser = Parser(prog=f"lyn {command}", allow_abbrev=False)
    importlib.import_module(f"lyn_tf.app.cli.{command}").add_arguments(parser)
    return parser


def flags_of(parser):
    for action in parser._actions:
        yield from action.option_strings
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from flags_of(inner) if hasattr(inner, "_actions") else ()


def commands_in(page):
    """The words after `lyn`, of each command in a block of shell."""
    for block in re.findall(r"(?s)```(?:sh|console)\n(.*?)```", page.read_text("utf-8")):
        block = block.replace("\\\n", " ").replace("python -m lyn_tf.train", "lyn train")
        for line in re.findall(r"(?m)(?:^|\$ |&& )lyn ([^&|>\n]*)", block):
            yield shlex.split(line, comments=True)


def test_the_docs_show_every_command():
    assert {words[0] for page in PAGES for words in commands_in(page)} == set(COMMANDS)


@each_page
def test_each_command_parses(page):
    for command, *words in commands_in(page):
        if not {"--help", "--help-all"} & {*words}:
            arguments = parser_of(command).parse_args(words)
            if command == "train" and not arguments.config:
                lyn_tf.Config(**given(arguments, lyn_tf.Config))


@each_page
def test_each_flag_and_name_is_there(page):
    text = re.sub(r"(?s)```(?!py).*?\n```", "", page.read_text("utf-8"))
    flags = {flag for command in COMMANDS for flag in flags_of(parser_of(command))}
    assert set(re.findall(r"`(--[a-z][a-z-]*)", text)) <= {*flags, "--version"}
    if page.stem not in ("architecture", "extending"):  # these describe what is internal
        names = set(re.findall(r"\blyn_tf\.(\w+)", text)) - {"json", "train"}
        assert names <= set(dir(lyn_tf))


@each_page
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
