"""Prints docs/api.md from the docstrings of the public names: `make docs`."""

import inspect
import re
import textwrap

import lyn_tf

METHODS = {
    "Collection": [
        *("search", "add_tags", "suggest", "answer", "take_rest"),
        *("update", "audit", "plan", "write", "undo"),
    ],
    "Results": ["to_pandas"],
    "Config": ["from_file"],
    "Model": ["predict", "embed", "score"],
    "NeighborGroups": ["dataset"],
    "NeighborTransfer": ["compile", "predict"],
    "Objective": ["__call__"],
}
OPENING = """# Python API

These names and `lyn_tf.__version__` are public, and keep working in later releases. The page is
made from their docstrings by `make docs`. The examples share a folder, so those after `fit` use its
run. They assume `from lyn_tf import *`, and the usual imports of `np`, `tf`, `keras`, `os`, `Path`
and Pillow's `Image`.
"""
FIRST = ["Config", "fit", "Fitted", "evaluate", "export", "load", "Model", "Prediction"]


def documented():
    """Each public name and its object, in the order of the page."""
    for name in dict.fromkeys([*FIRST, *lyn_tf.__all__]):
        yield name, (value := getattr(lyn_tf, name))
        yield from ((f"{name}.{each}", getattr(value, each)) for each in METHODS.get(name, ()))


def signature(name, value):
    if name == "Model":
        return name
    found = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return name + str(inspect.Signature(bare))


def markdown(docstring):
    text, *parts = re.split(r"(?m)^(Args|Returns|Example):\n", inspect.cleandoc(docstring))
    blocks = [text.strip()]
    for title, part in sorted(
        zip(parts[::2], parts[1::2], strict=True), key=lambda p: p[0] == "Example"
    ):
        part = textwrap.dedent(part).strip()
        if title == "Args":
            blocks.append(re.sub(r"(?m)^(\w[\w, ]*):", r"- `\1`:", part).replace("\n    ", "\n  "))
        else:
            blocks.append(f"```pycon\n{part}\n```" if title == "Example" else f"Returns: {part}")
    return "\n\n".join(blocks)


def page():
    sections = []
    for name, value in documented():
        heading = f"{'###' if '.' in name else '##'} `{signature(name, value)}`"
        sections.append(f"{heading}\n\n{markdown(value.__doc__)}\n")
    return "\n".join([OPENING, *sections])


if __name__ == "__main__":
    print(page(), end="")
