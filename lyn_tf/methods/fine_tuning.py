"""Trains the encoder's last blocks together with a method's network.

The network is first trained on the frozen features. Started at random, its gradients would undo
what the encoder knows (Kumar et al. 2022).
"""

import dataclasses
import shutil
from collections.abc import Callable
from typing import NamedTuple

from lyn_tf.core.console import say
from lyn_tf.methods.fitting import Labels, likelihood_loop
from lyn_tf.methods.image_model import ImageModel
from lyn_tf.methods.job import Job
from lyn_tf.methods.with_blocks import WithBlocks
from lyn_tf.pretrained.extraction import Encoded
from lyn_tf.pretrained.tuned import Activations
from lyn_tf.runs import Run
from lyn_tf.runs.weights import Arrays, assign, by_path, under
from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.neighbor_transfer import NeighborTransfer
from lyn_tf.transfer.objective import Objective
from lyn_tf.transfer.optimizers import optimizers

NETWORK_RATE = 3e-4  # it is trained already
IMAGES_IN_A_STEP = 16
_FROZEN, _JOINT = "frozen-encoder", "fine-tuning"


class Network(NamedTuple):
    """What a method's `network_to_tune(job)` gives. It trains the network as the job's run."""

    make: Callable[[], ImageModel]
    weights: Arrays  # those that it was trained to, on the chief
    labels: Callable[[Encoded], Labels]


def tuned_blocks(
    frozen: Job, network_to_tune: Callable[[Job], Network], source: Activations, below: Encoded
) -> Arrays:
    """Gives every worker the blocks' new weights. `below` has the job's images' activations."""
    config, cluster = frozen.config, frozen.cluster
    say("First the model, with the encoder as it was published.")
    first = frozen.stage(_FROZEN, tune=False, fine_tune_blocks=0)
    network = network_to_tune(
        dataclasses.replace(first, own_objective=Objective(transfer_weight=0))
    )

    say(f"Now the encoder's last {source.blocks} of {source.tower.depth} blocks, with that model.")
    job = dataclasses.replace(frozen, train=below.split("train"), val=below.split("val")).stage(
        _JOINT,
        epochs=config.fine_tune_epochs,
        goal=None,
        learning_rate=NETWORK_RATE,
        batch_size=max(IMAGES_IN_A_STEP, cluster.strategy.num_replicas_in_sync),
    )

    def make() -> WithBlocks:
        model, pace = network.make(), config.fine_tune_rate / NETWORK_RATE
        if cluster.is_chief:
            assign(by_path(model), network.weights)
        return WithBlocks(model, source.tower, source.cut, pace, job.compute.precision)

    options = {"neighbors": 0, "batch_size": job.config.batch_size, "seed": config.seed}
    groups = NeighborGroups(job.train.features, network.labels(job.train), **options)
    with cluster.strategy.scope():
        learner = NeighborTransfer(make(), groups, Objective(transfer_weight=0), projection_units=1)
        learner.compile(*optimizers(job.config, groups.steps_per_epoch))
    averaged = make()
    likelihood_loop(job, learner, groups, averaged, network.labels, goal=None).fit()

    def result() -> Arrays:
        assign(by_path(averaged), under("averaged", job.run.best()))
        return averaged.block_weights()

    return cluster.from_chief(result)


def discard_checkpoints(run: Run) -> None:
    """They are several times the size of the blocks, and nothing reads them again."""
    for name in (_FROZEN, _JOINT) if run.writes else ():
        shutil.rmtree(run.folder / "stages" / name, ignore_errors=True)
