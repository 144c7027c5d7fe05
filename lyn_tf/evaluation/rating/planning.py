"""Draws a study's images and captions from a lineup, and finds them in a lineup again."""

import random
import re
from collections.abc import Mapping

from lyn_tf.core.errors import LynError
from lyn_tf.data import Example
from lyn_tf.evaluation.rating.protocols import Protocol
from lyn_tf.evaluation.rating.study import Plan, Study, Trial
from lyn_tf.evaluation.reports.lineup import Lineup
from lyn_tf.evaluation.reports.pictures import thumbnail
from lyn_tf.evaluation.reports.systems import System, storable_line


def disguised(caption: str) -> str:
    """Capitals, a final stop and a data set's spacing would tell who wrote a caption."""
    text = re.sub(r" (?=[,.;:!?]|'s\b|n't\b)", "", " ".join(caption.lower().split()))
    return storable_line(text.rstrip(".。"))


def plan(lineup: Lineup, pictures: Mapping[str, Example], protocol: Protocol, size: int) -> Plan:
    """Seeds take turns. Systems that wrote the same caption share its trial."""
    if lineup.gives_tags:
        raise LynError(
            f"{lineup.outputs[0].path} gives tags, and people rate captions: give others"
        )
    rng = random.Random(0)
    images: list[tuple[int, str, bytes]] = []
    trials: list[Trial] = []
    authors: list[tuple[str | None, int]] = []
    for name in rng.sample(list(lineup.references), len(lineup.references)):
        if len(images) == size:
            break
        if (picture := thumbnail(pictures.get(name), side=800, quality=85)) is None:
            continue
        image = len(images)
        images.append((image, storable_line(name), picture))
        humans = [disguised(text) for text in lineup.references[name]]
        rng.shuffle(humans)
        captions: dict[str | None, str] = {
            system.name: disguised(system.outputs[image % len(system.outputs)].best(name))
            for system in lineup.systems
        }
        if not protocol.paired and not any(system.is_human for system in lineup.systems):
            captions[None] = humans[0]
        for caption in dict.fromkeys(captions.values()):
            beside = _take_turn(humans, caption) if protocol.paired else None
            authors += [(system, len(trials)) for system in captions if captions[system] == caption]
            trials.append(Trial(len(trials), image, caption, beside))
    if not images:
        raise LynError("no picture of these runs could be read: give --data or --images")
    return Plan(images, trials, authors)


def _take_turn(humans: list[str], caption: str) -> str:
    """Gives the first human caption that differs from `caption`, if any, and moves it to the end.

    One human caption beside every system's would soon be known for what it is.
    """
    at = next((at for at, text in enumerate(humans) if text != caption), 0)
    humans.append(humans.pop(at))
    return humans[-1]


def trials_of_system(study: Study, system: System) -> dict[Trial, tuple[int, str]]:
    """A system's trials, each with its seed's place and its image. Empty if it is not in the study.

    A system is known by its captions, since its name depends on those beside it.
    """
    names = {storable_line(name): name for name in system.outputs[0].lists}
    for author, trials in study.authors.items():
        found = {}
        for trial in trials if author is not None else ():
            image = names.get(study.images[trial.image])
            written = [disguised(o.best(image)) for o in system.outputs] if image else []
            if image is None or trial.caption not in written:
                break
            found[trial] = (written.index(trial.caption), image)
        if len(found) == len(trials):
            return found
    return {}


def missing_systems(study: Study, lineup: Lineup) -> list[str]:
    """The study's systems that the lineup lacks."""
    present = [list(trials_of_system(study, system)) for system in lineup.systems]
    return [name for name, trials in study.authors.items() if name and trials not in present]
