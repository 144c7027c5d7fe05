"""How near each evaluated image lies to the training set, and which images taught the model."""

from typing import Any

from lyn_tf.runs import Run
from lyn_tf.systems.job import objective_of
from lyn_tf.systems.memory import Memory, load_projection
from lyn_tf.systems.protocol import System, WeighsWords
from lyn_tf.vision.extraction import Encoded

OVERLAP_IMAGES = 50  # as in Devlin et al. 2015
SHOWN = 3


def describe_neighbors(run: Run, system: System, data: Encoded) -> list[dict[str, Any]]:
    """The lines of `neighbors.jsonl`."""
    projection, config = load_projection(run), run.description.config
    cosines, _ = Memory(run, projection, frozen=True).search(data.features, OVERLAP_IMAGES)
    lines: list[dict[str, Any]] = [
        {"image": example.name, "overlap": round(float(row.mean()), 4)}
        for example, row in zip(data.examples, cosines, strict=True)
    ]
    if not (objective_of(config).transfer_weight and config.neighbors):
        return lines

    memory = Memory(run, projection)
    cosines, images = memory.search(data.features, SHOWN)
    labels = [[memory.examples[image].annotations[0] for image in row] for row in images]
    words = system.weigh(data.features, labels) if isinstance(system, WeighsWords) else None
    for place, line in enumerate(lines):
        line["neighbors"] = [
            {
                "image": memory.examples[image].name,
                "similarity": round(float(cosines[place, rank]), 4),
                "annotation": labels[place][rank],
            }
            | ({"words": words[place][rank]} if words else {})
            for rank, image in enumerate(images[place])
        ]
    return lines
