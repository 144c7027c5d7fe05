"""An LSTM with a sentinel (Lu et al. 2017), run over captions without their padding.

Only `hidden @ recurrent` is sequential. The gradient is written out so that the same holds on the
way back: the gradient of `recurrent` is then one large product instead of one a step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from lyn_tf.models.kernels import fused

GATES = 5  # input, forget, candidate, output, sentinel


class Cell(NamedTuple):
    hidden: tf.Tensor
    memory: tf.Tensor  # float32 at any precision
    sentinel: tf.Tensor


def cell(gates: tf.Tensor, memory: tf.Tensor) -> Cell:
    """One step, from the gates before their activations, [rows, GATES × units]."""
    enter, forget, candidate, leave, sentinel = _activate(gates)
    memory = forget * memory + enter * candidate
    shown = tf.tanh(memory)
    return Cell(tf.cast(leave * shown, gates.dtype), memory, tf.cast(sentinel * shown, gates.dtype))


def unroll(
    word_gates: tf.Tensor,  # [distinct words, GATES × units]
    caption_gates: tf.Tensor,  # [C, GATES × units], the image's part of each caption's gates
    recurrent: tf.Tensor,  # [units, GATES × units]
    words: tf.Tensor,  # [T, C], rows of `word_gates`, with the longest caption first
    sizes: tf.Tensor,  # [T], how many captions each step runs on; it never grows
    xla: bool,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives the hidden states and the sentinels, [sum(sizes), units], one step after another."""
    steps, units, dtype = tf.size(sizes), recurrent.shape[0], recurrent.dtype
    starts = tf.cumsum(sizes, exclusive=True)

    def tape(kind: tf.DType, width: int) -> tf.TensorArray:
        shape = [None, width]
        return tf.TensorArray(kind, steps, element_shape=shape, infer_shape=False)

    def loop(body: Callable[..., Any], going: Callable[..., Any], state: list[Any]) -> Any:
        """The state is a step, two tensors whose rows vary in number, and tapes."""
        rows = tf.TensorShape([None, units])
        shapes = [tf.TensorShape([]), rows, rows, *[None] * (len(state) - 3)]
        return tf.while_loop(going, body, state, shapes)

    @tf.custom_gradient
    def run(word_gates: tf.Tensor, caption_gates: tf.Tensor, recurrent: tf.Tensor) -> Any:
        def forward(step: tf.Tensor, hidden: tf.Tensor, memory: tf.Tensor, *tapes: Any) -> Any:
            size = sizes[step]
            hidden, memory = hidden[:size], memory[:size]
            from_words = tf.gather(word_gates, words[step, :size])
            carried = tf.cond(
                step > 0, lambda: hidden @ recurrent, lambda: tf.zeros_like(from_words)
            )
            gates, new = fused(_forward, xla)(from_words, caption_gates[:size], carried, memory)
            kept = (gates, hidden, memory, new.hidden, new.sentinel)
            tapes = tuple(tape.write(step, value) for tape, value in zip(tapes, kept, strict=True))
            return [step + 1, new.hidden, new.memory, *tapes]

        zeros = tf.zeros([sizes[0], units])
        tapes = [tape(dtype, GATES * units), tape(dtype, units), tape(tf.float32, units)]
        tapes += [tape(dtype, units), tape(dtype, units)]
        *_, all_gates, hiddens_before, memories_before, hiddens, sentinels = loop(
            forward,
            lambda step, *_: step < steps,
            [tf.constant(0), tf.cast(zeros, dtype), zeros, *tapes],
        )

        def gradient(d_hiddens: tf.Tensor, d_sentinels: tf.Tensor) -> Any:
            d_hiddens, d_sentinels = map(tf.convert_to_tensor, (d_hiddens, d_sentinels))
            transposed = tf.transpose(recurrent)

            def backward(
                step: tf.Tensor, d_hidden: tf.Tensor, d_memory: tf.Tensor, out: Any
            ) -> Any:
                rows = slice(starts[step], starts[step] + sizes[step])
                ended_here = [[0, sizes[step] - tf.shape(d_memory)[0]], [0, 0]]
                d_gates, d_memory = fused(_backward, xla)(
                    all_gates.read(step),
                    memories_before.read(step),
                    d_hiddens[rows] + tf.pad(d_hidden, ended_here),
                    d_sentinels[rows],
                    tf.pad(d_memory, ended_here),
                )
                d_hidden = tf.cond(step > 0, lambda: d_gates @ transposed, lambda: d_hidden)
                return [step - 1, d_hidden, d_memory, out.write(step, d_gates)]

            none = tf.zeros([0, units])
            *_, d_gates = loop(
                backward,
                lambda step, *_: step >= 0,
                [steps - 1, tf.cast(none, dtype), none, tape(dtype, GATES * units)],
            )
            d_gates = d_gates.concat()
            places = tf.where(tf.sequence_mask(sizes, tf.shape(words)[1]))
            later = slice(sizes[0], None)  # the first step starts from zeros
            d_recurrent = tf.matmul(
                hiddens_before.concat()[later], d_gates[later], transpose_a=True
            )
            return (
                _sum_by(d_gates, tf.gather_nd(words, places), tf.shape(word_gates)[0]),
                _sum_by(d_gates, places[:, 1], tf.shape(caption_gates)[0]),
                d_recurrent,
            )

        return (hiddens.concat(), sentinels.concat()), gradient

    return run(word_gates, caption_gates, recurrent)


def _sum_by(rows: tf.Tensor, segments: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Sums in float32: a common word has more rows than bfloat16 can add one by one."""
    sums = tf.math.unsorted_segment_sum(tf.cast(rows, tf.float32), segments, count)
    return tf.cast(sums, rows.dtype)


def _activate(gates: tf.Tensor) -> list[tf.Tensor]:
    parts = tf.split(tf.cast(gates, tf.float32), GATES, axis=1)
    return [tf.tanh(part) if place == 2 else tf.sigmoid(part) for place, part in enumerate(parts)]


def _forward(
    from_words: tf.Tensor, from_image: tf.Tensor, carried: tf.Tensor, memory: tf.Tensor
) -> tuple[tf.Tensor, Cell]:
    gates = from_words + from_image + carried
    return gates, cell(gates, memory)


def _backward(
    gates: tf.Tensor,
    memory_before: tf.Tensor,
    d_hidden: tf.Tensor,
    d_sentinel: tf.Tensor,
    d_memory: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    enter, forget, candidate, leave, sentinel = _activate(gates)
    d_hidden, d_sentinel = tf.cast(d_hidden, tf.float32), tf.cast(d_sentinel, tf.float32)
    shown = tf.tanh(forget * memory_before + enter * candidate)
    d_memory += (d_hidden * leave + d_sentinel * sentinel) * (1 - shown * shown)
    d_gates = [
        d_memory * candidate * enter * (1 - enter),
        d_memory * memory_before * forget * (1 - forget),
        d_memory * enter * (1 - candidate * candidate),
        d_hidden * shown * leave * (1 - leave),
        d_sentinel * shown * sentinel * (1 - sentinel),
    ]
    return tf.cast(tf.concat(d_gates, axis=1), gates.dtype), d_memory * forget
