"""The settings that only some methods take. Each entry of `METHODS` lists its own classes."""

from dataclasses import dataclass
from typing import Literal

from lyn_tf.core.settings import Section, Settings

TRANSFER, SMOOTHING = Section("neighbor transfer"), Section("label smoothing")
POLICY, MELM, GRAMMAR = Section("policy gradient"), Section("word detectors"), Section("grammars")


@dataclass(frozen=True, kw_only=True)
class TransferOptions(Settings):
    transfer_weight: float = TRANSFER(0.5, "λ, the weight of the neighbors' labels.", at_least=0)
    penalty_weight: float = TRANSFER(200.0, "μ, the weight of the penalty on r(·).", at_least=0)
    form: Literal["anchored", "printed"] = TRANSFER(
        "anchored", "The form of the objective; printed is the paper's, for study."
    )
    rebuilds_per_epoch: int = TRANSFER(2, "How often neighbors are found anew.", at_least=1)
    projection_rate: float = TRANSFER(0.1, "The rate of r(·) over the decoder's.", at_least=0)


@dataclass(frozen=True, kw_only=True)
class SmoothingOptions(Settings):
    smoothing: float = SMOOTHING(0.1, "The mass that label smoothing spreads.", at_least=0, below=1)


@dataclass(frozen=True, kw_only=True)
class PolicyOptions(Settings):
    policy_epochs: int = POLICY(3, "The most epochs of policy gradient.", at_least=1)
    policy_rate: float = POLICY(1e-4, "The peak learning rate of policy gradient.", at_least=0)
    samples: int = POLICY(
        4, "Captions that scst samples for an image; rollouts of cgan for a word.", at_least=1
    )


@dataclass(frozen=True, kw_only=True)
class MelmOptions(Settings):
    melm_features: Literal["baseline", "score", "dmsm", "gru"] = MELM(
        "dmsm", "What melm uses. Each choice adds to those before it."
    )


@dataclass(frozen=True, kw_only=True)
class GrammarOptions(Settings):
    text_corpus: str | None = GRAMMAR(
        None,
        "More captions for a grammar to learn from, without pictures: one a line, or CoNLL-U.",
        metavar="FILE",
        before=None,
    )
    detections: str | None = GRAMMAR(
        None,
        "The objects that a grammar describes: COCO's detection results, or Midge's YAML files. "
        "[those of word detectors, which the run trains]",
        metavar="PATH",
        before=None,
    )
    detection_threshold: float | None = GRAMMAR(
        None,
        "Leave out the objects of --detections that score less. [0.5 for COCO's; none for YAML]",
        before=None,
    )


@dataclass(frozen=True, kw_only=True)
class MethodOptions(GrammarOptions, MelmOptions, PolicyOptions, SmoothingOptions, TransferOptions):
    """Those of all methods, which `Config` inherits."""
