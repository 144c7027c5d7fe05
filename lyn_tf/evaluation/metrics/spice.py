"""SPICE (Anderson et al. 2016), by the Java program that pycocoevalcap ships.

pycocoevalcap's own class downloads Stanford CoreNLP unasked and writes into its install folder,
so the program is run here, with the same arguments.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from lyn_tf.core.errors import LynError
from lyn_tf.evaluation.metrics.java import complaint, java_command, java_environment, program_folder
from lyn_tf.evaluation.metrics.ngrams import Groups

_CORENLP = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
_SECONDS_TO_START, _SECONDS_A_CAPTION = 600, 1


def spice(candidates: Groups, references: Groups) -> list[np.ndarray]:
    """For each image, the score of each candidate. Raises LynError if SPICE cannot run."""
    command = java_command("SPICE")
    folder = program_folder("SPICE")
    if not all((folder / "lib" / name).is_file() for name in _CORENLP):
        raise LynError(
            "SPICE needs Stanford CoreNLP 3.6.0, which is not installed: download it with "
            "`python -m pycocoevalcap.spice.get_stanford_models`, and use Java 8"
        )
    pairs = [
        (" ".join(sentence), [" ".join(truth) for truth in truths])
        for sentences, truths in zip(candidates, references, strict=True)
        for sentence in sentences
    ]
    requests = [{"image_id": i, "test": test, "refs": refs} for i, (test, refs) in enumerate(pairs)]
    limit = _SECONDS_TO_START + _SECONDS_A_CAPTION * len(requests)
    with tempfile.TemporaryDirectory() as scratch:
        source, cache, target = (Path(scratch, name) for name in ("in.json", "cache", "out.json"))
        source.write_text(json.dumps(requests), encoding="ascii")
        cache.mkdir()
        command += ["-Xmx8G", "-jar", "spice-1.0.jar", str(source), "-cache", str(cache)]
        command += ["-out", str(target), "-subset", "-silent"]
        try:
            subprocess.run(
                command,
                cwd=folder,
                env=java_environment(),
                capture_output=True,
                timeout=limit,
                check=True,
            )
            answers = json.loads(target.read_text(encoding="utf-8"))
        except subprocess.TimeoutExpired:
            raise LynError(f"SPICE did not finish in {limit} s: score fewer captions") from None
        except (subprocess.CalledProcessError, OSError, ValueError) as error:
            cause = complaint(getattr(error, "stderr", None) or str(error).encode())
            raise LynError(f"SPICE failed ({cause}): it needs Java 8 and 8 GB of memory") from None
    scores = np.zeros(len(requests))
    for answer in answers:
        scores[int(answer["image_id"])] = answer["scores"]["All"]["f"] or 0.0
    return np.split(scores, np.cumsum([len(sentences) for sentences in candidates])[:-1])
