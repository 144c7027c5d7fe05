"""An LSTM with a sentinel (Lu et al. 2017), run over captions without their padding.

Only `hidden @ recurrent` is sequential. The gradient is written out so that the same holds on the
way back: the gradient of `recurrent` is then one large product instead of one a step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

GATES = 5  # in the order of `Trace`


class Cell(NamedTuple):
    hidden: tf.Tensor
    memory: tf.Tensor  # float32 at any precision
    sentinel: tf.Tensor


class Trace(NamedTuple):
    """What the gradient needs of a step, in float32."""

    enter: tf.Tensor
    forget: tf.Tensor
    candidate: tf.Tensor
    leave: tf.Tensor
    sentinel: tf.Tensor
    shown: tf.Tensor
    memory_before: tf.Tensor


def cell(summed: tf.Tensor, memory: tf.Tensor) -> tuple[Cell, Trace]:
    """One step, from the gates before their activations, [rows, GATES × units]."""
    gates = tf.split(tf.cast(summed, tf.float32), GATES, axis=1)
    enter, forget, leave, sentinel = (tf.sigmoid(gates[place]) for place in (0, 1, 3, 4))
    candidate = tf.tanh(gates[2])
    new_memory = forget * memory + enter * candidate
    shown, dtype = tf.tanh(new_memory), summed.dtype
    return (
        Cell(tf.cast(leave * shown, dtype), new_memory, tf.cast(sentinel * shown, dtype)),
        Trace(enter, forget, candidate, leave, sentinel, shown, memory),
    )


def cell_gradient(trace: Trace, d: Cell) -> tuple[tf.Tensor, tf.Tensor]:
    """From the gradient of a step's outputs to those of its gates and of the memory before it."""
    sigmoid, tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    d_hidden, d_sentinel = tf.cast(d.hidden, tf.float32), tf.cast(d.sentinel, tf.float32)
    d_shown = d_hidden * trace.leave + d_sentinel * trace.sentinel
    d_memory = d.memory + tanh(y=trace.shown, dy=d_shown)
    d_gates = [
        sigmoid(y=trace.enter, dy=d_memory * trace.candidate),
        sigmoid(y=trace.forget, dy=d_memory * trace.memory_before),
        tanh(y=trace.candidate, dy=d_memory * trace.enter),
        sigmoid(y=trace.leave, dy=d_hidden * trace.shown),
        sigmoid(y=trace.sentinel, dy=d_sentinel * trace.shown),
    ]
    return tf.cast(tf.concat(d_gates, axis=1), d.hidden.dtype), d_memory * trace.forget


def unroll(
    word_gates: tf.Tensor,  # [distinct words, GATES × units]
    caption_gates: tf.Tensor,  # [C, GATES × units], the image's part of each caption's gates
    recurrent: tf.Tensor,  # [units, GATES × units]
    words: tf.Tensor,  # [T, C], rows of `word_gates`, with the longest caption first
    sizes: tf.Tensor,  # [T], how many captions each step runs on; it never grows
) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives the hidden states and the sentinels, [sum(sizes), units], one step after another."""
    steps, units, dtype = tf.size(sizes), recurrent.shape[0], recurrent.dtype
    starts = tf.cumsum(sizes, exclusive=True)

    def tape(kind: tf.DType, width: int = units) -> tf.TensorArray:
        return tf.TensorArray(kind, steps, element_shape=[None, width], infer_shape=False)

    def loop(body: Callable[..., Any], rows: tf.Tensor | int, tapes: list[tf.TensorArray]) -> Any:
        """Carries a hidden state and a memory, whose rows vary in number. Gives the tapes."""
        zeros, shape = tf.zeros([rows, units]), tf.TensorShape([None, units])
        return tf.while_loop(
            lambda count, *_: count < steps,
            body,
            [tf.constant(0), tf.cast(zeros, dtype), zeros, *tapes],
            [tf.TensorShape([]), shape, shape, *[None] * len(tapes)],
        )[3:]

    @tf.custom_gradient
    def run(word_gates: tf.Tensor, caption_gates: tf.Tensor, recurrent: tf.Tensor) -> Any:
        transposed = tf.transpose(recurrent)  # a product with few rows is quicker this way round

        def forward(step: tf.Tensor, hidden: tf.Tensor, memory: tf.Tensor, *tapes: Any) -> Any:
            size = sizes[step]
            hidden, from_words = hidden[:size], tf.gather(word_gates, words[step, :size])
            carried = tf.cond(
                step > 0,
                lambda: tf.matmul(hidden, transposed, transpose_b=True),
                lambda: tf.zeros_like(from_words),
            )
            new, trace = cell(from_words + caption_gates[:size] + carried, memory[:size])
            kept = zip(tapes, (new.hidden, new.sentinel, hidden, *trace), strict=True)
            return [step + 1, new.hidden, new.memory, *(t.write(step, value) for t, value in kept)]

        tapes = [tape(kind) for kind in [dtype] * 3 + [tf.float32] * len(Trace._fields)]
        hiddens, sentinels, hiddens_before, *traces = loop(forward, sizes[0], tapes)

        def gradient(d_hiddens: tf.Tensor, d_sentinels: tf.Tensor) -> Any:
            def backward(
                done: tf.Tensor, d_hidden: tf.Tensor, d_memory: tf.Tensor, out: Any
            ) -> Any:
                step = steps - 1 - done
                rows = slice(starts[step], starts[step] + sizes[step])
                ended_here = [[0, sizes[step] - tf.shape(d_memory)[0]], [0, 0]]
                d_hidden = d_hiddens[rows] + tf.pad(d_hidden, ended_here)
                d_gates, d_memory = cell_gradient(
                    Trace(*(part.read(step) for part in traces)),
                    Cell(d_hidden, tf.pad(d_memory, ended_here), d_sentinels[rows]),
                )
                d_before = tf.cond(
                    step > 0,
                    lambda: tf.matmul(d_gates, recurrent, transpose_b=True),
                    lambda: d_hidden,
                )
                return [done + 1, d_before, d_memory, out.write(step, d_gates)]

            d_gates = loop(backward, 0, [tape(dtype, GATES * units)])[0].concat()
            places = tf.cast(tf.where(tf.sequence_mask(sizes, tf.shape(words)[1])), tf.int32)
            later = slice(sizes[0], None)  # the first step starts from zeros
            return (
                _sum_by(d_gates, tf.gather_nd(words, places), tf.shape(word_gates)[0]),
                _sum_by(d_gates, places[:, 1], tf.shape(caption_gates)[0]),
                tf.matmul(hiddens_before.concat()[later], d_gates[later], transpose_a=True),
            )

        return (hiddens.concat(), sentinels.concat()), gradient

    return run(word_gates, caption_gates, recurrent)


def _sum_by(rows: tf.Tensor, segments: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Sums in float32: a common word has more rows than bfloat16 can add one by one."""
    order = tf.argsort(segments, stable=True)
    sums = tf.sparse.segment_sum(
        tf.cast(rows, tf.float32), order, tf.gather(segments, order), num_segments=count
    )
    return tf.cast(sums, rows.dtype)
