"""The objective of Kalyan et al. 2018, under the paper's equation numbers.

Shapes: B images, K own labels, N neighbors, T tokens. Each function gives one value an image.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import keras
import tensorflow as tf


def similarity(own: tf.Tensor, neighbors: tf.Tensor) -> tf.Tensor:
    """K_ij = max(0, cos(r(x_i), r(x_j))), from unit vectors [B, width] and [B, N, width]."""
    return tf.nn.relu(tf.reduce_sum(own[:, None] * neighbors, -1))


def own_term(loss: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Equation 1: mean_k ℓ(y_ik | x_i)."""
    return _label_mean(tf.reduce_sum(loss * mask, -1), mask)


def transfer_term(loss: tf.Tensor, mask: tf.Tensor, k: tf.Tensor, alpha: tf.Tensor) -> tf.Tensor:
    """Equation 4: mean_j K_ij Σ_t α_jt ℓ(y_jt | y_j<t, x_i). With α = 1 it is equation 2's."""
    return _label_mean(k * tf.reduce_sum(alpha * loss * mask, -1), mask)


def similarity_penalty(mask: tf.Tensor, k: tf.Tensor, target: tf.Tensor | float) -> tf.Tensor:
    """mean_j (K_ij − target)². Equation 3 has the target 1, and the anchored form K⁰_ij."""
    return _label_mean(tf.square(k - target), mask)


def attention_penalty(mask: tf.Tensor, k: tf.Tensor, alpha: tf.Tensor) -> tf.Tensor:
    """Equation 5: mean_j K_ij (Σ_t α_jt − 1)² / T_j."""
    lengths = tf.maximum(tf.reduce_sum(mask, -1), 1)
    return _label_mean(k * tf.square(tf.reduce_sum(alpha * mask, -1) - 1) / lengths, mask)


@keras.saving.register_keras_serializable("lyn_tf")
@dataclass(frozen=True, kw_only=True)
class Objective:
    """loss = own + λ · transfer + μ · penalty. Every method of the paper is a setting of it.

    Args:
        transfer_weight: λ.
        penalty_weight: μ.
        form: `anchored` holds K near its start and takes α as a weight only. `printed` learns α
            and has the paper's penalties: equation 5 with attention, and equation 3 without.
        attention: weigh each borrowed token by α. Otherwise α is 1.
        similarity: weigh each borrowed label by K. Otherwise K is 1.
        refine: let r(·) learn. Otherwise K stays K⁰, and the neighbors stay the first ones.
        smoothing: the probability mass that is spread over all classes.

    Example:
        >>> loss = tf.constant([[[1.0], [3.0]]])  # of an image's own label and its neighbor's
        >>> k = tf.constant([[0.5]])
        >>> float(Objective(transfer_weight=2.0)(loss, loss > 0, k, k)["loss"][0])
        4.0
    """

    transfer_weight: float = 0.5
    penalty_weight: float = 200.0
    form: Literal["anchored", "printed"] = "anchored"
    attention: bool = True
    similarity: bool = True
    refine: bool = True
    smoothing: float = 0.0

    def __post_init__(self) -> None:
        if self.form not in ("anchored", "printed"):
            raise ValueError(f"`form` must be anchored or printed, not {self.form!r}")

    def get_config(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)

    def __call__(
        self,
        loss: tf.Tensor,
        mask: tf.Tensor,
        k: tf.Tensor,
        initial_k: tf.Tensor,
        *,
        visual: tf.Tensor | None = None,
        uniform_loss: tf.Tensor | None = None,
    ) -> dict[str, tf.Tensor]:
        """Computes the objective for a batch. A subclass may override this.

        Args:
            loss: each token's loss given image i, [B, K + N, T]: own labels, then the neighbors'.
            mask: which tokens are real, of the same shape.
            k, initial_k: K_ij now, and K⁰_ij from the frozen features, [B, N].
            visual: α, of the shape of `loss`, if the model has attention.
            uniform_loss: the mean loss of all classes, which `smoothing` needs.

        Returns:
            `loss`, and its terms `own`, `transfer` and `penalty` before their weights, each [B].
        """
        mask = tf.cast(mask, loss.dtype)
        if self.smoothing:
            if uniform_loss is None:
                raise ValueError("`smoothing` needs `uniform_loss`")
            loss = (1 - self.smoothing) * loss + self.smoothing * uniform_loss
        owned = tf.shape(loss)[1] - tf.shape(k)[1]
        own = own_term(loss[:, :owned], mask[:, :owned])
        loss, mask = loss[:, owned:], mask[:, owned:]

        if not self.similarity:
            k = initial_k = tf.ones_like(k)
        elif not self.refine:
            k = initial_k
        attends = self.attention and visual is not None
        alpha = visual[:, owned:] if attends and visual is not None else tf.ones_like(loss)
        if self.form == "anchored":
            alpha = tf.stop_gradient(alpha)
            penalty = similarity_penalty(mask, k, initial_k)
        elif attends:
            penalty = attention_penalty(mask, k, alpha)
        else:
            penalty = similarity_penalty(mask, k, 1.0)
        transfer = transfer_term(loss, mask, k, alpha)
        total = own + self.transfer_weight * transfer + self.penalty_weight * penalty
        return {"loss": total, "own": own, "transfer": transfer, "penalty": penalty}


def _label_mean(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The mean over the labels that are present, and 0 where there are none."""
    present = tf.minimum(tf.reduce_sum(mask, -1), 1)
    return tf.reduce_sum(values * present, 1) / tf.maximum(tf.reduce_sum(present, 1), 1)
