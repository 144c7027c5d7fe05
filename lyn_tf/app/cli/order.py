"""`lyn order`: learns the order of the modifiers before a noun, tests it, and applies it."""

import argparse
import json
from pathlib import Path

from tabulate import tabulate

from lyn_tf.app.cli.flags import add_settings, check_at_least
from lyn_tf.baselines.grammar.conllu import Sentence
from lyn_tf.baselines.grammar.corpus import read_corpus
from lyn_tf.baselines.grammar.ordering import DEFAULT, ORDERERS, storage
from lyn_tf.baselines.grammar.ordering.accuracy import (
    accuracy,
    chance,
    cross_validation,
    held_out_credits,
)
from lyn_tf.baselines.grammar.ordering.phrases import phrases_of
from lyn_tf.baselines.grammar.ordering.words import lexicon_of
from lyn_tf.core.console import printable, say
from lyn_tf.core.errors import LynError
from lyn_tf.data.reading import Reading

FOLDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="{train,evaluate,sort}")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        own = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.add_argument("--json", action="store_true", help="Print the result as JSON.")
        return own

    train = action("train", "Learn a model from text.")
    evaluate = action("evaluate", "Say how often each model finds a phrase's order.")
    for own in (train, evaluate):
        own.add_argument(
            "files", nargs="+", type=Path, metavar="FILE", help="CoNLL-U or plain English text."
        )
        add_settings(own, Reading, only=("encoding",))

    train.set_defaults(action=_train)
    train.add_argument(
        "--out", type=Path, default="order.json", metavar="MODEL", help="The file. [%(default)s]"
    )
    train.add_argument(
        "--kind", type=str.lower, choices=ORDERERS, default=DEFAULT, help="The model. [%(default)s]"
    )

    evaluate.set_defaults(action=_evaluate)
    evaluate.add_argument(
        "--kind", nargs="+", type=str.lower, choices=ORDERERS, help="The models. [all]"
    )
    source = evaluate.add_mutually_exclusive_group()
    source.add_argument("--folds", type=int, metavar="N", help=f"Cross-validate. [{FOLDS}]")
    source.add_argument("--train", nargs="+", type=Path, metavar="FILE", help="Learn from these.")
    source.add_argument("--model", type=Path, help="Test a model that is trained already.")

    sort = action("sort", "Put modifiers in order.")
    sort.set_defaults(action=_sort)
    sort.add_argument("model", type=Path, metavar="MODEL", help="The --out of `lyn order train`.")
    sort.add_argument("modifiers", nargs="+", metavar="MODIFIER")
    sort.add_argument("--noun", default="", help="The noun that they stand before.")


def run(arguments: argparse.Namespace) -> None:
    arguments.action(arguments)


def _train(arguments: argparse.Namespace) -> None:
    storage.check_destination(arguments.out)
    _check_files(arguments.files)
    sentences = _sentences(arguments.files, arguments)
    phrases = phrases_of(sentences)
    storage.save(ORDERERS[arguments.kind].fit(phrases, lexicon_of(sentences)), arguments.out)
    say(f"Wrote {arguments.out}: the {arguments.kind} model of {len(phrases):,} phrases.")
    if arguments.json:
        summary = {"model": str(arguments.out), "kind": arguments.kind, "phrases": len(phrases)}
        print(json.dumps(summary))


def _evaluate(arguments: argparse.Namespace) -> None:
    folds = FOLDS if arguments.folds is None else arguments.folds
    check_at_least("--folds", folds, 2)
    if arguments.model and arguments.kind:
        raise LynError(f"{arguments.model} is of one kind already: leave out --kind")
    _check_files([*arguments.files, *(arguments.train or ())])
    model = storage.load(arguments.model) if arguments.model else None
    sentences = _sentences(arguments.files, arguments)
    phrases, how = phrases_of(sentences), ""
    kinds = [ORDERERS[name] for name in dict.fromkeys(arguments.kind or ORDERERS)]
    if model:
        credits = {model.name: model.credits(phrases)}
    elif arguments.train:
        credits = held_out_credits(kinds, [(_sentences(arguments.train, arguments), sentences)], 1)
    else:
        credits = held_out_credits(kinds, cross_validation(sentences, folds), folds)
        how = f", in {folds} folds"
    credits = {"chance": chance(phrases)} | credits
    results = {name: accuracy(phrases, own) for name, own in credits.items()}
    if arguments.json:
        print(json.dumps({"phrases": len(phrases), "models": results}))
        return
    cells = "{accuracy:.1%}", "{low:.1%} to {high:.1%}", "{by_type:.1%}"
    rows = ([name, *(cell.format(**own) for cell in cells)] for name, own in results.items())
    print(f"On {len(phrases):,} phrases{how}:")
    print(tabulate(rows, ["model", "accuracy", "95% interval", "by type"]))


def _sort(arguments: argparse.Namespace) -> None:
    words, noun = " ".join(arguments.modifiers).replace(",", " ").split(), arguments.noun.strip()
    if not words:
        raise LynError("no modifier is given: name some, such as wooden red big")
    best, *ties = storage.load(arguments.model).sort(words, noun)
    if arguments.json:
        print(json.dumps({"modifiers": best, "noun": noun, "ties": ties}))
        return
    print(printable(" ".join((*best, noun)).strip()))
    if ties:
        say(f"{len(ties) + 1} orders tie, and this is the first in the alphabet.")


def _check_files(paths: list[Path]) -> None:
    """Runs before any parsing, which is slow. A file given twice would be tested on itself."""
    seen = set()
    for path in paths:
        if path.is_dir():
            raise LynError(f"{path} is a folder: name the files in it")
        if (identity := (path.stat().st_dev, path.stat().st_ino)) in seen:
            raise LynError(f"{path} is given twice: name it once")
        seen.add(identity)


def _sentences(paths: list[Path], arguments: argparse.Namespace) -> list[Sentence]:
    sentences, barren = [], []
    for path in paths:
        sentences += (own := read_corpus(path, getattr(arguments, "encoding", None)))
        if not any(phrases_of([sentence]) for sentence in own):
            barren.append(str(path))
    problem = f"{', '.join(barren)}: no noun has two modifiers before it"
    if len(barren) == len(paths):
        raise LynError(f'{problem}; give text with phrases such as "a big red ball"')
    if barren:
        say(f"{problem}.")
    return sentences
