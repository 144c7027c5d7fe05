import itertools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import obeys, ragged_features, random_captioner

from lyn_tf.captions.decoding.beam import BeamSearch, best_words
from lyn_tf.captions.decoding.graph_text import render
from lyn_tf.captions.decoding.rules import Rules, repeatable_words
from lyn_tf.captions.predictor import CaptionPredictor
from lyn_tf.data.text import END, PAD, UNKNOWN, Vocabulary

VOCABULARY = Vocabulary.build(["a b c"], 1)
FEATURES = ragged_features(np.random.default_rng(0), 5)


def system(search, attention="cosine", vocabulary=VOCABULARY):
    return CaptionPredictor(
        random_captioner(len(vocabulary), attention=attention), vocabulary, search
    )


def exhaustive(searcher, image):
    """Every caption within the lengths, scored by teacher forcing."""
    search = searcher.search
    labels = [
        [*words, END]
        for length in range(search.rules.min_length, search.rules.max_length + 1)
        for words in itertools.product(range(UNKNOWN + 1, len(VOCABULARY)), repeat=length)
        if obeys(words, search.rules)
    ]
    scores = -searcher.teacher_force(FEATURES, [image], [labels])["loss"][0].sum(1)
    penalties = ((4 + np.array([len(label) for label in labels])) / 6) ** search.length_penalty
    order = np.argsort(-scores / penalties)
    return [VOCABULARY.decode(labels[place]) for place in order], scores[order]


@pytest.mark.parametrize(
    ("attention", "search"),
    [
        ("cosine", BeamSearch(120, Rules(4))),
        ("additive", BeamSearch(120, Rules(4, min_length=2), length_penalty=2.0)),
        ("cosine", BeamSearch(120, Rules(4, no_repeat=2, open_words=(UNKNOWN + 1,)))),
        ("cosine", BeamSearch(120, Rules(4, repeatable=(UNKNOWN + 2,)))),
    ],
)
def test_a_wide_beam_equals_exhaustive_search(attention, search):
    searcher = system(search, attention)
    for image, prediction in enumerate(searcher.predict(FEATURES)):
        captions, scores = exhaustive(searcher, image)
        assert list(prediction.captions) == captions
        np.testing.assert_allclose(prediction.scores, scores, atol=1e-4)


def test_open_words_and_those_that_people_repeat_may_come_twice():
    assert repeatable_words([[4, 5]] * 60 + [[5, 5], [6, 6], [6], [7]]) == (4, 6)


def test_diverse_search_equals_its_definition():
    searcher = system(BeamSearch(5, Rules(4), groups=3, diversity=0.8))
    plain = system(BeamSearch(5, Rules(4))).predict(FEATURES)
    found = searcher.predict(FEATURES)
    for image, prediction in enumerate(found[:2]):
        groups = [[((), 0.0)] for _ in range(3)]
        for length in range(5):
            taken = []
            for group, size in zip(groups, (2, 2, 1), strict=True):
                offers = [(tokens, score, score) for tokens, score in group if END in tokens]
                nexts = [END] * (length > 0) + [4, 5, 6] * (length < 4)
                longer = [(*old, word) for old, _ in group if END not in old for word in nexts]
                losses = searcher.teacher_force(FEATURES, [image], [longer or [[END]]])["loss"][
                    0
                ].sum(1)
                for tokens, loss in zip(longer, losses, strict=False):
                    offers.append((tokens, -loss, -loss - 0.8 * taken.count(tokens[-1])))
                group[:] = [offer[:2] for offer in sorted(offers, key=lambda o: -o[2])[:size]]
                taken += [tokens[-1] for tokens, _ in group if END not in tokens]
        scores = dict(beam for group in groups for beam in group)
        best = sorted(scores, key=scores.get, reverse=True)
        assert list(prediction.captions) == list(map(VOCABULARY.decode, best))
        np.testing.assert_allclose(prediction.scores, [scores[t] for t in best], atol=1e-4)
    assert [p.captions for p in found] != [p.captions for p in plain]


def test_a_model_that_never_ends_and_loves_the_unknown_word_still_gives_k_captions():
    searcher = system(BeamSearch(3, Rules(6)))
    bias = np.zeros(len(VOCABULARY))
    bias[END], bias[UNKNOWN] = -60, 20
    searcher.model.output_bias.assign(bias)
    for prediction in searcher.predict(FEATURES):
        assert len(set(prediction.captions)) == 3
        assert all(len(text.split()) == 6 and "unk" not in text for text in prediction.captions)
        assert np.isfinite(prediction.scores).all()


def test_captions_and_scores_do_not_depend_on_the_batch():
    searcher = system(BeamSearch(4, Rules(8)))
    for image, together in enumerate(searcher.predict(FEATURES)):
        (alone,) = searcher.predict(FEATURES.take([image]))
        assert alone.captions == together.captions
        np.testing.assert_allclose(alone.scores, together.scores, atol=1e-4)


def test_the_graph_writes_text_as_the_vocabulary_does():
    vocabulary = Vocabulary.build(["The dog's ball (red) isn't in Paris.", "A 猫が走る."], 1)
    rng = np.random.default_rng(0)
    tokens = rng.integers(UNKNOWN + 1, len(vocabulary), (40, 7))
    for row, length in zip(tokens, rng.integers(0, 7, 40), strict=True):
        row[length], row[length + 1 :] = END, PAD
    written = render(tf.constant(tokens[None], tf.int32), vocabulary).numpy()[0]
    assert [text.decode() for text in written] == list(map(vocabulary.decode, tokens))


@pytest.mark.slow
def test_equals_the_beam_search_decoder_of_tensorflow_addons(tmp_path):
    python = os.environ.get("LYN_ADDONS_PYTHON")
    if not python:
        pytest.skip("tensorflow-addons has an environment of its own: run `make test-all`")
    rng, words, units, images, beams = np.random.default_rng(0), 30, 16, 12, 5
    network = {
        "embedding": rng.normal(0, 1, (words, units)),
        "recurrent": rng.normal(0, 0.4, (units, units)),
        "output": rng.normal(0, 0.6, (units, words)),
        "start": rng.normal(0, 1, (images, units)),
    }
    network = {name: value.astype("f") for name, value in network.items()}
    np.savez(tmp_path / "network.npz", **network)
    oracle = Path(__file__).with_name("addons_oracle.py")
    arguments = [python, oracle, tmp_path / "network.npz", str(beams), tmp_path / "out.json"]
    subprocess.run(arguments, check=True, capture_output=True)
    expected = json.loads((tmp_path / "out.json").read_text())

    def step(image, before, rows, state):
        hidden, count = (tf.gather(part, rows) for part in state)
        hidden = tf.tanh(tf.gather(network["embedding"], before) + hidden @ network["recurrent"])
        never = tf.constant([-1e4 * (word in (0, 1, 3)) for word in range(words)])
        logits = hidden @ network["output"] + never + tf.one_hot(END, words) * (count - 6)
        return tf.nn.log_softmax(logits), (hidden, count + 1)

    state = (tf.constant(network["start"]), tf.zeros([images, 1]))
    tokens, scores = BeamSearch(beams, Rules(40, min_length=0))(step, state, state[0])
    ours = [[row[: row.index(END)] for row in image] for image in tokens.numpy().tolist()]
    assert len({len(row) for image in ours for row in image}) > 3
    assert ours == expected["tokens"]
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-4)


@pytest.mark.parametrize("words", [5, 36, 37, 300])
def test_the_best_words_of_rival_beams_are_those_of_a_stable_sort(words):
    rng = np.random.default_rng(words)
    gains, scores = (-rng.integers(40, size=shape).astype("f4") for shape in [(6, words), 6])
    rivals = [[0, 1, -1, 2], [-1, -1, -1, -1], [-1, 3, 4, 5]]
    sums, chosen = map(np.asarray, best_words(*map(tf.constant, (gains, scores, rivals)), 4))
    for rows in ([0, 1, 2], [3, 4, 5]):
        offers = [(gains[r, w] + scores[r], r, w) for r in rows for w in range(4, words)]
        found = [(sums[r, n], r, chosen[r, n]) for n in range(4) for r in rows if sums[r, n] > -99]
        assert found == sorted(offers, key=lambda offer: -offer[0])[:4]
