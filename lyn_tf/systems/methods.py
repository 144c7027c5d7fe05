"""The table of methods: how each is trained, and how a trained one is loaded."""

from collections.abc import Callable
from typing import NamedTuple

from lyn_tf.config.config import OBJECTIVES, RIVALS, Config
from lyn_tf.runs import Run
from lyn_tf.runtime import Compute
from lyn_tf.systems import captioners, people, retrieval, rivals, taggers
from lyn_tf.systems.job import Job
from lyn_tf.systems.melm import stages as melm
from lyn_tf.systems.protocol import System


class Method(NamedTuple):
    """`train` resumes, and leaves a model in the run. `load` takes the settings of decoding.

    `load_served` loads what is exported, where that is not the whole system.
    """

    train: Callable[[Job], None]
    load: Callable[[Run, Config, Compute], System]
    load_served: Callable[[Run, Config, Compute], System] | None = None


METHODS = {
    **dict.fromkeys(
        (*OBJECTIVES, "gru", "unconditioned"),
        Method(lambda job: captioners.training_loop(job).fit(), captioners.load),
    ),
    **dict.fromkeys(RIVALS, Method(lambda job: rivals.training_loop(job).fit(), captioners.load)),
    **dict.fromkeys(retrieval.KINDS, Method(retrieval.train, retrieval.load)),
    **dict.fromkeys(("shuffled", "human"), Method(people.train, people.load)),
    "melm": Method(melm.train, melm.load, melm.load_tagger),
}
TAG_METHODS = dict.fromkeys(OBJECTIVES, Method(taggers.train, taggers.load))


def method_of(config: Config) -> Method:
    return (METHODS | TAG_METHODS if config.task == "tags" else METHODS)[config.method]
