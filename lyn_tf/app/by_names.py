"""A tagger with too few tagged pictures to train on, which goes by the tags' names."""

import dataclasses
import hashlib
import json

import numpy as np

from lyn_tf.app.planning import planned
from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import say
from lyn_tf.core.errors import LynError
from lyn_tf.methods.training_index import untrained_projection
from lyn_tf.pretrained.encoding import encode_readable
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.runs import Description, Run
from lyn_tf.runs.holding_out import inputs_digest, splits_of, with_contents
from lyn_tf.runs.inputs import is_too_few
from lyn_tf.runs.material import Material
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.current import current_model
from lyn_tf.tags.linear.trials import trials_of
from lyn_tf.tags.linear.untagged import untagged_sample


def tag_by_names(
    run: Run, source: EncoderSource | None, material: Material, cluster: Cluster
) -> bool:
    """Makes the run's model with nothing held out, if that is what its data calls for."""
    if not (source and is_too_few(material.seen, run.config)):
        return False
    dataset = with_contents(material.seen, run)
    plan = run.config if run.exists() else planned(run.config, dataset, source, None)
    if plan.tagger != LINEAR or plan.fine_tune_blocks or not plan.word_prior:
        return False
    if not run.is_finished():
        run.config = plan.with_derived(final_fit=False)
        pool = [*dataset.examples, *untagged_sample(dataset, plan)]
        pictures = encode_readable(run, source, pool)
        if not pictures.examples:
            raise LynError(f"{dataset.source} has no readable image: see `lyn data`")
        tagger, tags, _ = current_model(dataclasses.replace(material, run=run), source)
        width, digest = pictures.features.width, hashlib.sha256().hexdigest()
        key = source.to_json()
        run.describe(Description(run.config, key, width, digest, None, material.revision), tags)
        tagged = [dataclasses.replace(e, split="train") for e in pictures.examples if e.annotations]
        run.save_training_set(
            tagged, lambda: pictures.features.vectors([0, *range(len(tagged))])[1:]
        )
        run.remember(splits_of(run, tagged, {}))
        run.record_inputs(inputs_digest(dataset, run))
        projection = untrained_projection(pictures.features)
        trial = json.dumps(vars(trials_of(None, borrows=True)[0]))
        run.save_best(tagger.to_arrays() | projection | {"trial": np.array(trial)})
        run.mark_finished()
    say(
        f"Pictures with tags: {len(dataset.examples):,}. So the tagger goes by the names of its "
        f"{len(run.tags):,} tags, and nothing is scored. To teach it: lyn review {run.path}"
    )
    return True
