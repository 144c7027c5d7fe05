"""Policy gradient: the captioner learns from the rewards of captions that it drew itself.

Shapes: B images, S drawn captions an image, T tokens.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from lyn_tf.baselines.policy_gradient.evaluator import Evaluator
from lyn_tf.captions.decoder import Decoder
from lyn_tf.captions.decoding.sampling import Sampler, Samples
from lyn_tf.core.tensors import Batch
from lyn_tf.transfer.groups import NeighborGroups
from lyn_tf.transfer.learner import Learner

# (the batch's `image` of each caption, tokens [C, T]) -> rewards [C]
Reward = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class PolicyGradient(Learner):
    """Raises the expected reward by REINFORCE. A subclass says what each token is worth."""

    def __init__(
        self, model: Decoder, groups: NeighborGroups, max_length: int, samples: int, *terms: str
    ) -> None:
        super().__init__(model, groups, 1, ["loss", "reward", *terms])
        self.max_length, self.samples = max_length, samples

    def surrogate(self, batch: Batch, drawn: Samples, advantages: tf.Tensor) -> tf.Tensor:
        """For each image, a loss whose gradient estimates that of minus its expected reward."""
        shape = [tf.shape(batch["vector"])[0], -1, tf.shape(drawn.tokens)[1]]
        labels = {"labels": drawn.tokens, "label_mask": drawn.mask}
        labels = {name: tf.reshape(part, shape) for name, part in labels.items()}
        losses = tf.reshape(self.model(batch | labels, training=True)["loss"], [-1, shape[2]])
        weighted = tf.reshape(losses * tf.stop_gradient(advantages), shape)
        return tf.reduce_mean(tf.reduce_sum(weighted, 2), 1)

    def _sampler(self, batch: Batch) -> Callable[..., Samples]:
        """Gives a function of each caption's place in the batch, and of a number for the draw."""
        step, state = self.model.stepper(batch)

        def draw(image: tf.Tensor, use: int, temperature: float = 1.0, **more: Any) -> Samples:
            sampler = Sampler(self.max_length, temperature)
            return sampler(step, state, image, _seed(batch, use), **more)[0]

        return draw

    def _improve(self, batch: Batch, drawn: Samples, advantages: tf.Tensor) -> None:
        real = _real(batch)
        with tf.GradientTape() as tape:
            losses = self.surrogate(batch, drawn, advantages)
            loss = tf.reduce_sum(losses * real) / self.batch_size
        self._descend(tape, loss, [(self.optimizer, self.model)])
        self._record("loss", losses, real)


class SelfCritical(PolicyGradient):
    """Rennie et al. 2017: a drawn caption is worth its reward less the greedy caption's."""

    def __init__(
        self,
        model: Decoder,
        groups: NeighborGroups,
        reward: Reward,
        *,
        max_length: int,
        samples: int,
    ) -> None:
        super().__init__(model, groups, max_length, samples, "greedy_reward")
        self.reward = reward

    def explore(self, batch: Batch) -> tuple[Samples, tf.Tensor, tf.Tensor]:
        """Gives the drawn captions, their rewards [B, S], and their advantages [B × S, 1]."""
        draw, images = self._sampler(batch), tf.range(tf.size(batch["image"]))
        drawn, greedy = draw(tf.repeat(images, self.samples), 0), draw(images, 0, temperature=0)
        rewards = self.reward(tf.repeat(batch["image"], self.samples), drawn.tokens)
        baseline = self.reward(batch["image"], greedy.tokens)
        advantages = rewards - tf.repeat(baseline, self.samples)
        return drawn, tf.reshape(rewards, [-1, self.samples]), advantages[:, None]

    def train_step(self, batch: Batch) -> None:
        drawn, rewards, advantages = self.explore(batch)
        self._improve(batch, drawn, advantages)
        self._record("reward", tf.reduce_mean(rewards, 1), _real(batch))
        self._record("greedy_reward", rewards[:, 0] - advantages[:: self.samples, 0], _real(batch))


class Adversarial(PolicyGradient):
    """Dai et al. 2017: the reward is a learned evaluator's, and rollouts value each prefix.

    The evaluator learns alone for the first `warm_up` steps.
    """

    def __init__(
        self,
        model: Decoder,
        groups: NeighborGroups,
        evaluator: Evaluator,
        *,
        max_length: int,
        samples: int,
        warm_up: int,
    ) -> None:
        super().__init__(model, groups, max_length, samples, "evaluator_loss")
        self.evaluator, self.warm_up = evaluator, warm_up

    def compile(  # type: ignore[override]
        self, optimizer: keras.Optimizer, evaluator_optimizer: keras.Optimizer
    ) -> None:
        super().compile(optimizer)
        self.evaluator_optimizer = evaluator_optimizer
        evaluator_optimizer.build(self.evaluator.trainable_variables)

    def trained(self) -> list[tuple[str, keras.Layer, str]]:
        return [*super().trained(), ("evaluator", self.evaluator, "evaluator_optimizer")]

    def explore(self, batch: Batch) -> tuple[Samples, tf.Tensor, tf.Tensor]:
        """Gives one drawn caption an image, its reward [B], and each token's advantage [B, T].

        That is what the caption is expected to earn with the token, less what it was without.
        """
        draw, images = self._sampler(batch), tf.range(tf.size(batch["image"]))
        drawn = draw(images, 0)
        rewards = tf.sigmoid(self.evaluator(batch["vector"], images, drawn))

        def advantages() -> tf.Tensor:
            places = tf.cast(tf.where(drawn.mask), tf.int32)
            image, kept = (tf.repeat(part, self.samples) for part in tf.unstack(places, axis=1))
            prefix = Samples(
                tf.gather(drawn.tokens, image), tf.sequence_mask(kept, tf.shape(drawn.mask)[1])
            )
            earned = tf.sigmoid(
                self.evaluator(batch["vector"], image, draw(image, 1, prefix=prefix))
            )
            expected = tf.reduce_mean(tf.reshape(earned, [-1, self.samples]), 1)
            before = tf.scatter_nd(places, expected, tf.shape(drawn.mask))
            values = tf.concat(
                [tf.where(drawn.mask, before, rewards[:, None]), rewards[:, None]], 1
            )
            return values[:, 1:] - values[:, :-1]

        learns = self.optimizer.iterations >= self.warm_up
        nothing = partial(tf.zeros_like, drawn.mask, tf.float32)
        return drawn, rewards, tf.cond(learns, advantages, nothing)

    def generate(self, batch: Batch) -> Samples:
        return self._sampler(batch)(tf.range(tf.size(batch["image"])), 0)

    def with_noise(self, batch: Batch) -> Batch:
        shape = [tf.size(batch["image"]), self.model.noise_kernel.shape[0]]
        return batch | {"noise": tf.random.stateless_normal(shape, _seed(batch, 2))}

    def judge(self, batch: Batch, drawn: Samples, training: bool = False) -> list[tf.Tensor]:
        """The evaluator's logits for a human caption, the drawn one and another image's, [B]."""
        images, mask = tf.range(tf.size(batch["image"])), batch["label_mask"]
        uniform = tf.random.stateless_uniform(tf.shape(mask)[:2], _seed(batch, 3))
        chosen = tf.argmax(tf.where(mask[..., 0], uniform, -1), 1, tf.int32)
        human = Samples(
            *(tf.gather(part, chosen, batch_dims=1) for part in (batch["labels"], mask))
        )
        seed = _seed(batch, 4) if training else None
        pictures = self.evaluator.embed_images(batch["vector"], seed)
        said, written = (self.evaluator.embed_captions(part, seed) for part in (human, drawn))
        others = tf.gather(said, (images + 1) % tf.size(images))
        return [self.evaluator.match(pictures, text) for text in (said, written, others)]

    def train_step(self, batch: Batch) -> None:
        batch, real = self.with_noise(batch), _real(batch)
        drawn, rewards, advantages = self.explore(batch)
        self._improve(batch, drawn, advantages)
        with tf.GradientTape() as tape:
            human, generated, mismatched = self.judge(batch, drawn, training=True)
            losses = (
                tf.nn.softplus(-human)
                + (tf.nn.softplus(generated) + tf.nn.softplus(mismatched)) / 2
            )
            loss = tf.reduce_sum(losses * real) / self.batch_size
        self._descend(tape, loss, [(self.evaluator_optimizer, self.evaluator)])
        self._record("reward", rewards, real)
        self._record("evaluator_loss", losses, real)


def _real(batch: Batch) -> tf.Tensor:
    """1 for an image, 0 for what fills an epoch's last batch."""
    return tf.cast(batch["label_mask"][:, 0, 0], tf.float32)


def _seed(batch: Batch, use: int) -> tf.Tensor:
    """A seed of its own for each step, use and replica."""
    replica = tf.cast(batch["places"][0], tf.int64)
    return tf.random.fold_in(batch["seed"], 8 * replica + use)
