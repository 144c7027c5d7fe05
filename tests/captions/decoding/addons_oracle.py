"""Decodes a small recurrent network with tensorflow-addons, in that library's own environment."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa

START, END = 1, 2
network, beams = dict(np.load(sys.argv[1])), int(sys.argv[2])
(images, units), words = network["start"].shape, len(network["embedding"])


class Cell(tf.keras.layers.AbstractRNNCell):
    state_size = (units, 1)
    output_size = words

    def call(self, embedded, state):
        hidden, count = state
        hidden = tf.tanh(embedded + hidden @ network["recurrent"])
        never = tf.constant([-1e4 * (word in (0, 1, 3)) for word in range(words)])
        logits = hidden @ network["output"] + never + tf.one_hot(END, words) * (count - 6)
        return logits, (hidden, count + 1)


decoder = tfa.seq2seq.BeamSearchDecoder(Cell(), beams, maximum_iterations=40)
output, state, _ = decoder(
    tf.constant(network["embedding"]),
    start_tokens=tf.fill([images], START),
    end_token=END,
    initial_state=tfa.seq2seq.tile_batch((network["start"], tf.zeros([images, 1])), beams),
)
ids = output.predicted_ids.numpy().transpose(0, 2, 1).tolist()
tokens = [[row[: row.index(END)] for row in image] for image in ids]
result = {"tokens": tokens, "scores": state.log_probs.numpy().tolist()}
Path(sys.argv[3]).write_text(json.dumps(result))
