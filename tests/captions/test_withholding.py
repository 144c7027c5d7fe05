"""What a captioner holds of its training set when its run withholds the examples."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, prepared
from published import write_language_model, write_siglip

from lyn_tf import Config
from lyn_tf.captions import captioner
from lyn_tf.captions.corpus import shared_phrases
from lyn_tf.captions.decoding.centre_references import CentreReferences
from lyn_tf.captions.decoding.strategies import strategy_of
from lyn_tf.captions.decoding.utility import CiderUtility, ngram_keys
from lyn_tf.captions.pretrained.prompt import KEYWORDS, Prompt
from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.data.text import END
from lyn_tf.methods.training_index import CentreIndex, TrainingIndex, load_projection
from lyn_tf.runs import Run

RARE = [9, 4, 8, 7, 5, 6]


def opened(path, withholds):
    run = Run(path)
    run.withholds_examples = withholds
    return run


def rewritten(tiny, rows, owners=()):
    """A copy of the run that has these rows of its training set. The `owners` say `RARE`."""
    run = Run(shutil.copytree(tiny.run, "run"))
    examples, vectors = run.training_examples, run.training_vectors()[list(rows)]
    rare = [run.vocabulary.decode(RARE)]
    said = [rare if n in owners else examples[row].annotations for n, row in enumerate(rows)]
    lines = (json.dumps({"image": str(n), "annotations": own}) for n, own in enumerate(said))
    (run.folder / "training.jsonl").write_text("\n".join(lines))
    np.save(run.folder / "training.npy", vectors)
    return run.path


def key_of(phrase):
    return int(ngram_keys(tf.constant(phrase))[len(phrase) - 1, -1])


def holds_words(arrays, words):
    rows = (each.ravel() for each in arrays if each.size >= len(words))
    windows = (np.lib.stride_tricks.sliding_window_view(row, len(words)) for row in rows)
    return any((each == words).all(1).any() for each in windows)


def holds_key(arrays, phrase):
    """Alone, or joined to the number of a centre."""
    keys = [each.ravel() for each in arrays if each.dtype == np.int64]
    return any(key_of(phrase) in each // centres for each in keys for centres in range(1, 6))


def holds_vector(arrays, vectors):
    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)

    tables = [each for each in arrays if each.shape[1:] == vectors.shape[1:]]
    return any((unit(each) @ unit(vectors).T > 0.999).any() for each in tables)


def held_by(predictor):
    """Its variables, and the constants of its graph."""
    graph = predictor._serve.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    constants = [tf.make_ndarray(n.attr["value"].tensor) for n in nodes if n.op == "Const"]
    arrays = [*constants, *(variable.numpy() for variable in predictor.variables)]
    return [each for each in arrays if each.dtype.kind in "if"]


@pytest.mark.parametrize("withholds", [False, True])
def test_a_rare_caption_and_single_vectors_are_held_only_with_examples(tiny, withholds):
    """Two pictures have the caption, and one of them is there three times."""
    run = opened(rewritten(tiny, [0, 0, *range(48)], owners=range(4)), withholds)
    arrays = held_by(captioner.load(run))
    vectors = load_projection(run)(np.array(run.training_vectors())).numpy()
    words = [
        [word for text in example.annotations for word in set(run.vocabulary.encode(text))]
        for example in run.training_examples
    ]
    indexed = TrainingIndex(run, load_projection(run), words=words).variables[0].numpy()
    assert holds_words(arrays, RARE) == holds_key(arrays, RARE[:4]) == (not withholds)
    assert holds_vector(arrays, np.concatenate([vectors, indexed])) == (not withholds)


def test_the_index_has_the_means_of_groups_of_ten(tiny):
    run, words = Run(tiny.run), [[4 + image % 5] for image in range(48)]
    known = TrainingIndex(run, load_projection(run), words=words).variables[0].numpy()
    index = CentreIndex(run, load_projection(run), np.arange(48), words)
    assert len(index) == 4 and np.bincount(index.groups).min() >= 10
    means = [known[index.groups == group].mean(0) for group in range(4)]
    np.testing.assert_allclose(index.variables[0], means, atol=1e-5)


@pytest.mark.parametrize(("rows", "centres"), [([0] * 12, 0), (range(5), 0), (range(30), 3)])
def test_few_pictures_make_few_centres_and_still_decode(tiny, rows, centres):
    run = opened(rewritten(tiny, rows), True)
    predictor, vector = captioner.load(run), tf.constant(run.training_vectors()[:2], tf.float32)
    found = predictor._serve(vector, vector[:, None], tf.ones([2, 1], tf.bool))
    assert predictor.search.retrieved == centres
    assert all(found["captions"].numpy().ravel()) and np.isfinite(found["scores"]).all()


def test_a_blind_decoder_gets_the_same_centres_for_any_picture(tiny):
    run = opened(tiny.run, True)
    decoder, vectors = captioner.new_decoder(run), np.array(run.training_vectors())
    for decoder.blind in (False, True):
        centres = strategy_of(run, decoder)[0].retrieve(vectors)
        assert (len(np.unique(centres, axis=0)) == 1) == decoder.blind


def test_the_rules_name_no_word_of_a_single_picture(tiny):
    for withholds in (False, True):
        run = opened(tiny.run, withholds)
        decoder = captioner.new_decoder(run)
        run.vocabulary.ids["zed"] = word = len(run.vocabulary)
        first = run.training_examples[0]
        run.training_examples[0] = type(first)(first.name, "train", ("zed and zed",))
        assert (word in strategy_of(run, decoder)[0].search.rules.repeatable) != withholds


def test_a_centre_of_equal_captions_scores_as_that_caption_does():
    corpus = np.repeat([[[4, 5, 6, 7, 8, 0]], [[9, 5, 6, 10, 11, 12]], [[13] + [0] * 5]], 3, 0)
    utility = CiderUtility(corpus, 3)
    centres = CentreReferences(corpus, np.repeat([2, 0, 1], 3), utility)
    candidates = np.array([[4, 5, 6, 7, END, 0], [9, 5, 6, 9, 5, END], [13, END, 0, 0, 0, 0]])
    both = tf.constant(np.concatenate([candidates, corpus[::3, 0]]))
    expected = utility(both, slice(3), slice(3, None))
    assert np.count_nonzero(expected) == 5
    found = centres(tf.constant(candidates), tf.constant([2, 0, 1]))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_centre_has_shared_words_but_only_the_phrases_that_its_own_pictures_share():
    common, stray, private = [4, 5, 6], [7, 8, 9], [10, 11, 12]
    corpus = np.array([[caption] * 3 for caption in [*[common] * 3, private, *[stray] * 4]])
    centres = CentreReferences(corpus, np.repeat([0, 1], [5, 3]), CiderUtility(corpus, 3))
    keys = centres.variables[0].numpy()[:-1]
    expected = [[4], [5], [6], [4, 5], [5, 6], common, [7], [8], [9]]
    assert set(keys[keys % 2 == 0] // 2) == set(map(key_of, expected))


def test_a_phrase_is_shared_by_pictures_and_not_by_captions():
    corpus = [[[4, 5, 6]] * 3, [[4, 5, 3]], [[7, 4, 5, 3]], [[5, 3]]]
    assert shared_phrases(corpus, [1, 2]) == [(5,), (4,), (4, 5)]


def test_a_prompt_with_too_few_phrases_has_only_keywords():
    images = np.random.default_rng(0).normal(size=(20, 6)).astype("f")
    prior, prompt = WordPrior(24, 6, 1), Prompt(6, retrieves=True)
    prior.adapt(images, images)
    prompt.adapt(prior, images, [[4 + image, END] for image in range(20)])
    prompt.keep_only(prior, [(4, 5, 6)])
    assert not any(weight.numpy().any() for weight in prompt.weights)
    assert prompt.tokens(images, prior.z(images)).shape == (20, 1 + KEYWORDS)


def test_the_pretrained_decoder_is_prompted_with_shared_phrases_alone(tmp_path):
    write_language_model(tmp_path / "language")
    models = {"encoder": write_siglip(tmp_path / "siglip"), "language_model": tmp_path / "language"}
    settings = TINY | {"max_images": 24, "epochs": 1, "decoder": "pretrained", "decoding": "beam"}
    captioner.train(prepared(Config(**settings, **{k: str(v) for k, v in models.items()}, out="r")))
    for withholds in (False, True):
        run = opened("r", withholds)
        predictor, encode = captioner.load(run), run.vocabulary.encode
        arrays = [variable.numpy() for variable in predictor.variables]
        longest = max((encode(each.annotations[0]) for each in run.training_examples), key=len)
        assert holds_words(arrays, longest[:5]) != withholds
        assert holds_vector(arrays, run.training_vectors().astype("f")) != withholds
        assert predictor.model.prompt.captions.numpy().any()
