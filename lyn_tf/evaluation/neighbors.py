"""How near each evaluated image lies to the training set, and which images taught the model."""

from typing import Any

import numpy as np

from lyn_tf.methods.protocol import Predictor, WeighsWords
from lyn_tf.methods.training_index import TrainingIndex, load_projection
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.runs import Run

OVERLAP_IMAGES = 50  # as in Devlin et al. 2015
SHOWN = 3
MOST_COMPARED = 600_000_000  # pairs; beyond that, only a spread of the training images is searched


def describe_neighbors(run: Run, predictor: Predictor, data: Encoded) -> list[dict[str, Any]]:
    """The lines of `neighbors.jsonl`."""
    projection, config = load_projection(run), run.config
    count = len(run.training_examples)
    searched = np.arange(0, count, count * len(data.examples) // MOST_COMPARED + 1)
    cosines, _ = TrainingIndex(run, projection, frozen=True, images=searched).search(
        data.features, OVERLAP_IMAGES
    )
    lines: list[dict[str, Any]] = [
        {"image": example.name, "overlap": round(float(row.mean()), 4)}
        for example, row in zip(data.examples, cosines, strict=True)
    ]
    if not (config.method_entry.borrows and config.transfer_weight and config.neighbors):
        return lines

    index = TrainingIndex(run, projection, images=searched)
    cosines, images = index.search(data.features, SHOWN)
    labels = [[index.examples[image].annotations[0] for image in row] for row in images]
    words = predictor.weigh(data.features, labels) if isinstance(predictor, WeighsWords) else None
    for place, line in enumerate(lines):
        line["neighbors"] = [
            {
                "image": index.examples[image].name,
                "similarity": round(float(cosines[place, rank]), 4),
                "annotation": labels[place][rank],
            }
            | ({"words": words[place][rank]} if words else {})
            for rank, image in enumerate(images[place])
        ]
    return lines
