"""A run with too few captions to learn from, which writes as its published model does."""

import hashlib

from lyn_tf.app.planning import planned
from lyn_tf.app.preparing import describe
from lyn_tf.captions.captioner import keep_as_published
from lyn_tf.core.cluster import Cluster
from lyn_tf.core.console import say
from lyn_tf.data.selection import draw
from lyn_tf.pretrained.encoding import as_planned, encode_readable
from lyn_tf.pretrained.source import EncoderSource
from lyn_tf.pretrained.word_vectors import word_vectors
from lyn_tf.runs import Description, Run
from lyn_tf.runs.holding_out import identified, inputs_digest, splits_of, with_contents
from lyn_tf.runs.inputs import FEWEST_LEARNED, is_too_few, learnable, require_split
from lyn_tf.runs.material import Material

SAMPLED = 64  # pictures, which set the scale on which others are compared


def leave_as_published(
    run: Run, source: EncoderSource | None, material: Material, cluster: Cluster
) -> bool:
    """Makes the run's model without training, if that is what its data calls for."""
    if not (source and is_too_few(material.seen, run.config)):
        return False
    if run.has_training_set() and run.training_examples:
        return False
    dataset = with_contents(material.seen, run)
    plan = run.config if run.exists() else planned(run.config, dataset, source, None)
    if not plan.reads_tokens:
        return False
    if not run.is_finished():
        run.config = plan.with_derived(final_fit=False)
        source = as_planned(plan, source)
        pool = sorted((*dataset.examples, *dataset.unlabelled), key=lambda e: draw("seen", e.name))
        pictures = encode_readable(run, source, identified(pool[:SAMPLED], run))
        require_split(len(pictures.examples), "train", dataset.source)
        nothing, width = pictures.take([]), pictures.features.width
        digest = hashlib.sha256().hexdigest()
        description = Description(
            run.config, source.to_json(), width, digest, None, material.revision
        )
        describe(run, description, nothing, cluster)
        run.save_training_set([], lambda: pictures.features.vectors([0])[:0])
        run.remember(splits_of(run, [], {}))
        run.record_inputs(inputs_digest(dataset, run))
        words = word_vectors(run.labels, source.key, plan) if plan.word_prior else None
        keep_as_published(run, pictures.features, words)
        run.mark_finished()
    say(
        f"Pictures with captions: {learnable(dataset)}. So {plan.language_model} writes plain "
        f"ones of its own. It learns your style once {FEWEST_LEARNED} have one: accept or type "
        f"them in `lyn review {run.path}`, and then run `lyn update {run.path}`."
    )
    return True
