import dataclasses
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_same_state, lines
from PIL import Image
from published import write_deep_siglip, write_smolvlm
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from tokenizers import Tokenizer

import lyn_tf
from lyn_tf import Prediction
from lyn_tf.app.cli import main
from lyn_tf.captions.decoding.rules import FIRST_WORD, IMPOSSIBLE, Rules
from lyn_tf.captions.vlm.decoder import VlmDecoder
from lyn_tf.captions.vlm.subwords import Subwords
from lyn_tf.captions.vlm.word_match import GUIDANCE, USUAL, WordMatch
from lyn_tf.data.text import END, START, Vocabulary
from lyn_tf.pretrained.byte_pairs import BytePairs
from lyn_tf.pretrained.hub import model_file
from lyn_tf.pretrained.networks import image_network
from lyn_tf.pretrained.smolvlm import SmolVlm
from lyn_tf.review.caption_writer import CaptionWriter
from lyn_tf.runs import Run
from lyn_tf.runs.collecting import open_collection

NO_WORDS = Vocabulary([], [], False, "")


def subwords(model):
    return Subwords(NO_WORDS, BytePairs(model_file(model, "tokenizer.json"), FIRST_WORD))


def logits_above_the_end(name, request, caption):
    """Step by step, on a gradient of colours, which it saves as `picture.png`."""
    model = SmolVlm(name)
    size = model.config["vision_config"]["image_size"]
    ramp = Image.linear_gradient("L").resize((size, size))
    picture = Image.merge("RGB", [ramp, ramp.rotate(90), ramp.rotate(180)])
    picture.save("picture.png")
    see, _ = image_network(model.tower(), "float32")
    decoder = VlmDecoder(model=model, request=request, words=1, width=1, units=1)
    context, state = decoder.start({"vector": [[1.0]], "regions": see(np.array([picture], "f"))})
    (label,), found = decoder.text(NO_WORDS).labels([caption]), []
    for before, token in zip([START, *label], label[:-1], strict=False):
        logits, state = decoder.step(context, [0], tf.constant([before]), [0], state)
        found.append(float(logits[0, token] - logits[0, END]))
    return found


def test_the_logits_are_those_that_transformers_gave():
    """The values are from `transformers_oracle.py`, with Transformers 5.27."""
    expected = [-2.9435, -0.5687, -0.3776, -0.8809, -0.2956, -0.275, 0.001, 0.5081, -1.0802, 1.091]
    found = logits_above_the_end(write_smolvlm("model"), "Say it.", "A red kite.")
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "HuggingFaceTB/SmolVLM-500M-Instruct"])
def test_the_logits_are_those_of_transformers(name):
    if not (python := os.environ.get("LYN_TORCH_PYTHON")):
        pytest.skip("set LYN_TORCH_PYTHON to a Python that has torch, transformers and pillow")
    name, asked = name or write_smolvlm("model"), ("Say it.", "A red kite.")
    found, folder = logits_above_the_end(name, *asked), model_file(name, "config.json").parent
    oracle = [python, Path(__file__).with_name("transformers_oracle.py"), folder, "picture.png"]
    expected = json.loads(subprocess.check_output([*oracle, *asked]))
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_text_keeps_its_capitals_and_sentences_but_not_stray_spaces():
    text = subwords(write_smolvlm("model"))
    (label,) = text.labels(["Rex  runs .\nIs he OK?"])
    assert text.render(tf.constant([[label]]))[0, 0] == "Rex runs. Is he OK?"
    assert [word for word, _ in text.spans(label)] == ["Rex", "runs.", "Is", "he", "OK?"]
    (cut,) = text.labels(["dogs run fast"], 2)
    assert END not in cut and text.render(tf.constant([[cut]]))[0, 0] == "dogs run"


def test_the_rule_against_repeats_counts_words_and_not_their_pieces():
    text = subwords(write_smolvlm("model"))
    so_far, (barred, *_) = text.labels(["big red dog and big red", "dog"])
    history, nothing = tf.constant([[START, *so_far[:-1]]]), tf.zeros([1, len(text)])
    found = text.rules(Rules(20, no_repeat=3)).without_barred_words(nothing, history)
    assert np.flatnonzero(found[0] == IMPOSSIBLE).tolist() == [barred]


@pytest.mark.slow
def test_the_byte_pairs_are_those_of_the_tokenizers_library():
    file = model_file("HuggingFaceTB/SmolVLM-256M-Instruct", "tokenizer.json")
    pairs, theirs = BytePairs(file, 0), Tokenizer.from_file(str(file)).compile()
    texts = [" A snowboarder's 1080, in Zürich!", " 犬が走る 🐕", " aaaaa... (it isn't) $3.50"]
    ours = [[pairs.published[n] for n in ids] for ids in pairs.encode(tf.constant(texts)).to_list()]
    assert ours == [list(theirs.encode(line, add_special_tokens=False).ids) for line in texts]


def test_the_second_opinion_is_each_words_standardized_cosine():
    rng, vocabulary = np.random.default_rng(0), Vocabulary.build(["a red kite flies"], 1)
    texts, image = rng.normal(size=(4, 5)).astype("f"), rng.normal(size=(1, 5)).astype("f")
    match = WordMatch(len(vocabulary), 5, tokens=5)
    match.adapt(vocabulary, texts, [b" Kite", b"kite", b" a", b" red", b" gull"])
    cosines = 1 - cdist(image, texts - texts.mean(0), "cosine")[0]
    z = dict(zip(vocabulary.ids, zscore([0] * FIRST_WORD + [*cosines])[FIRST_WORD:], strict=True))
    kite, red = z["kite"] - USUAL, z["red"] - USUAL
    np.testing.assert_allclose(match.guidance(image)[0] / GUIDANCE, [kite, 0, 0, red, 0], atol=1e-5)
    words = np.array([[*map(vocabulary.encode, ["a red kite", "a red gull", "a a a"])]])
    np.testing.assert_allclose(match.mean_excess(words, image)[0], [(kite + red) / 2, red, 0], 1e-4)


@pytest.fixture
def photos():
    rng, paths = np.random.default_rng(0), [Path(f"photos/{n:02}.png") for n in range(14)]
    Path("photos").mkdir()
    for path in paths:
        pixels = rng.integers(256, size=(3, 3, 3), dtype="uint8")
        Image.fromarray(pixels).resize((48, 48)).save(path)
    return paths


def settings(**more):
    models = {"language_model": write_smolvlm("model"), "encoder": write_deep_siglip("siglip", 1)}
    return lyn_tf.Config(data="photos", decoder="vlm", max_length=4, beam_size=6, **models | more)


def assert_alike(found, expected):
    assert [each.captions for each in found] == [each.captions for each in expected]
    for name in ("scores", "confidences"):
        ours, theirs = (
            [x for each in part for x in getattr(each, name)] for part in (found, expected)
        )
        assert ours and ours == pytest.approx(theirs, abs=1e-2)


@pytest.mark.slow
@pytest.mark.ci
def test_it_starts_from_no_captions_learns_from_answers_and_every_command_agrees(photos):
    before = lyn_tf.load(lyn_tf.fit(settings(out="run", export=False))).predict(photos[:1])
    assert Run("run").training_examples == [] and before[0].captions

    rows = [f"{path.name},A kite of kind {'abc'[n % 3]}.,accept" for n, path in enumerate(photos)]
    Path("answers.csv").write_text("\n".join(["image,label,decision", *rows[:10]]))
    assert main(["review", "run", "--import", "answers.csv"]) == 0
    assert main(["update", "run", "--export-to", "served"]) == 0
    run = Run("run")
    assert len(run.shipped().training_examples) == 10
    assert run.shipped().best()["averaged/WordMatch/vectors"].any()
    ours = lyn_tf.load("run").predict(photos)
    assert_alike(lyn_tf.load("served").predict(photos), ours)
    assert ours[0].scores != before[0].scores

    collection = open_collection(run, surveys=True)
    assert_alike(CaptionWriter(run, collection).write(range(len(photos))), ours)
    assert len(CaptionWriter(run, collection).written) == len(photos)
    *_, doubted, surest = sorted(range(10, 14), key=lambda at: ours[at].confidences[0])
    least = (ours[doubted].confidences[0] + ours[surest].confidences[0]) / 2
    assert (
        main(["apply", "run", "--to", "txt", "--min-confidence", f"{least:.12f}", "--write"]) == 0
    )
    written = {at: photos[at].with_suffix(".txt") for at in range(10, 14)}
    assert [at for at, path in written.items() if path.exists()] == [surest]
    assert written[surest].read_text().strip() == ours[surest].captions[0]


@pytest.mark.slow
@pytest.mark.ci
def test_it_resumes_exactly_and_is_evaluated_on_what_it_predicts(photos):
    rows = [
        f"{p.name},A red {p.stem} kite.,{'train' if n > 2 else 'val'}" for n, p in enumerate(photos)
    ]
    Path("photos/labels.csv").write_text("\n".join(["image,caption,split", *rows]))
    config = settings(method="lyn", export=False)
    for out, epochs in [("whole", 2), ("resumed", 1), ("resumed", 2)]:
        lyn_tf.fit(dataclasses.replace(config, out=out, epochs=epochs))
    assert_same_state("resumed", "whole")
    evaluated = [
        Prediction(tuple(each["captions"]), each["scores"], confidences=each["confidences"])
        for each in lines("whole/eval/val/lists.jsonl")
    ]
    assert_alike(lyn_tf.load("whole").predict(photos[:3]), evaluated)
