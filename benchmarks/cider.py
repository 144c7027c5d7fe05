"""CIDEr and oracle CIDEr of 20,000 captions, as whole commands: `lyn score` and pycocoevalcap.

Run as a script, this file is the pycocoevalcap command: `python cider.py LISTS TOKEN_FILE`.
"""

import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

LIST_LENGTH = 20
KEYS = ("cider", "oracle_cider")


def prepare(data: Path, scratch: Path) -> tuple[Callable[[], dict], Callable[[], dict]]:
    """Writes a lists file for Flickr8k's test split. Returns (ours, reference), which score it.

    `data` is the folder that holds flickr8k/. A candidate is the start of one of the image's own
    references and the end of any caption, so it overlaps with the truth as a model's would.
    """
    folder = data / "flickr8k"
    token_file = folder / "Flickr8k.token.txt"
    references = _references(token_file)
    everything = [text.split() for texts in references.values() for text in texts]
    rng = random.Random(0)
    lists = scratch / "lists.jsonl"
    with lists.open("w", encoding="utf-8") as file:
        for image in (folder / "Flickr_8k.testImages.txt").read_text(encoding="utf-8").split():
            captions = []
            for _ in range(LIST_LENGTH):
                own, other = rng.choice(references[image]).split(), rng.choice(everything)
                words = own[: rng.randint(2, 6)] + other[len(other) // 2 :]
                captions.append(" ".join(words).rstrip(" .") + ".")
            scores = [-1.0 - rank for rank in range(LIST_LENGTH)]
            print(json.dumps({"image": image, "captions": captions, "scores": scores}), file=file)

    ours = ["-m", "lyn_tf", "score", lists, "--references", folder, "--metrics", *KEYS, "--json"]
    return lambda: _run(ours, scratch), lambda: _run([__file__, lists, token_file], scratch)


def _run(arguments: list, scratch: Path) -> dict:
    """Both sides keep their bytecode, as an install does, so a first call is slower."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "pyc")}
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, check=True)
    values = json.loads(done.stdout)
    return {key: values[key] for key in KEYS}


def _references(token_file: Path) -> dict[str, list[str]]:
    references = defaultdict(list)
    for line in token_file.read_text(encoding="utf-8").splitlines():
        key, text = line.split("\t", 1)
        references[key.rpartition("#")[0]].append(text)
    return references


def _score_with_pycocoevalcap(lists: Path, token_file: Path) -> dict:
    """Starts the tokenizer only once, for all the text, and then scores each rank."""
    import numpy as np
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    records = [json.loads(line) for line in lists.read_text(encoding="utf-8").splitlines()]
    references = _references(token_file)
    texts = {r["image"]: r["captions"] + references[r["image"]] for r in records}
    # The tokenizer reads "the letter P." by how the next line opens. A line between captions
    # keeps each from depending on its neighbor.
    spaced = {
        image: [{"caption": line} for text in group for line in (text, "A")]
        for image, group in texts.items()
    }
    tokens = {image: lines[::2] for image, lines in PTBTokenizer().tokenize(spaced).items()}
    truths = {image: lines[LIST_LENGTH:] for image, lines in tokens.items()}
    scores = np.stack(
        [
            Cider().compute_score(truths, {image: [tokens[image][rank]] for image in truths})[1]
            for rank in range(LIST_LENGTH)
        ]
    )
    return {"cider": scores[0].mean(), "oracle_cider": scores.max(axis=0).mean()}


if __name__ == "__main__":
    print(json.dumps(_score_with_pycocoevalcap(Path(sys.argv[1]), Path(sys.argv[2]))))
