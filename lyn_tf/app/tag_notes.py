"""Tells the user, once, what a new linear tagger made of their tags."""

from lyn_tf.core.console import say
from lyn_tf.methods.job import Job
from lyn_tf.runs import Run
from lyn_tf.runs.material import Material
from lyn_tf.runs.registry import LINEAR
from lyn_tf.tags.linear.learners import evidence_of
from lyn_tf.tags.linear.setting_aside import REASONS, reasons_of
from lyn_tf.tags.linear.tagger import LinearTagger
from lyn_tf.tags.synonyms import same_tags

NAMED = 12


def tell_of_tags(run: Run, job: Job, material: Material) -> None:
    """`job` trained the model that `run` ships. An update tells only of what is new."""
    if run.config.tagger != LINEAR:
        return
    earlier = material.run.shipped() if run.update else None
    told, now = aside_in(earlier) if earlier else {}, aside_in(job.run)
    aside = {tag: why for tag, why in now.items() if tag not in told}
    for reason in REASONS.values():
        if tags := [repr(tag) for tag, why in aside.items() if why == reason]:
            say(f"Set aside and never suggested, {reason}: {_some(tags)}.")
    if aside:
        say(
            f"To bring a tag back, open *Never suggest* in `lyn review {run.path}`. If it is only "
            f"on the wrong pictures, `lyn audit {run.path}` may find those."
        )
    if back := [repr(x) for x in told if x in job.run.tags.ids and x not in now]:
        say(f"No longer set aside: {_some(back)}.")

    known, decisions = (
        evidence_of(job.train.features.width, job.run.tags, job.train),
        material.decisions,
    )
    pairs = same_tags(job.run.tags, known, job.word_vectors, now)
    pairs = [pair for pair in pairs if not (decisions and decisions.settles(*pair))]
    pairs = [pair for pair in pairs if not (earlier and set(pair) <= earlier.tags.ids.keys())]
    if pairs:
        say(
            f"These tags may mean the same: {_some([f'{a!r} and {b!r}' for a, b in pairs])}. "
            f"To learn them as one, open *Same tags* in `lyn review {run.path}`."
        )


def aside_in(model: Run) -> dict[str, str]:
    """The tags that a model never suggests, each with the reason."""
    if model.config.tagger != LINEAR:
        return {}
    return reasons_of(LinearTagger.from_arrays(model.best()).aside, model.tags)


def _some(items: list[str]) -> str:
    return ", ".join(items[:NAMED]) + f" and {len(items) - NAMED:,} more" * (len(items) > NAMED)
