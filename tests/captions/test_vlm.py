import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from published import write_smolvlm
from tokenizers import Tokenizer

import lyn_tf
from lyn_tf.app.cli import main
from lyn_tf.captions.decoding.rules import FIRST_WORD, IMPOSSIBLE, Rules
from lyn_tf.captions.vlm.decoder import VlmDecoder
from lyn_tf.captions.vlm.subwords import Subwords
from lyn_tf.data.text import END, START, Vocabulary
from lyn_tf.pretrained.byte_pairs import BytePairs
from lyn_tf.pretrained.hub import model_file
from lyn_tf.pretrained.networks import image_network
from lyn_tf.pretrained.smolvlm import SmolVlm
from lyn_tf.runs import Run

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
    lines = [" A snowboarder's 1080, in Zürich!", " 犬が走る 🐕", " aaaaa... (it isn't) $3.50"]
    ours = [[pairs.published[n] for n in ids] for ids in pairs.encode(tf.constant(lines)).to_list()]
    assert ours == [list(theirs.encode(line, add_special_tokens=False).ids) for line in lines]


@pytest.mark.slow
@pytest.mark.ci
def test_it_starts_from_no_captions_learns_from_answers_and_its_export_agrees():
    rng, photos = np.random.default_rng(0), [Path(f"photos/{n}.png") for n in range(12)]
    Path("photos").mkdir()
    for path in photos:
        Image.fromarray(rng.integers(256, size=(3, 3, 3), dtype="uint8")).resize((48, 48)).save(
            path
        )
    model = {"decoder": "vlm", "language_model": write_smolvlm("model"), "encoder": "builtin"}
    config = lyn_tf.Config(data="photos", out="run", max_length=4, beam_size=6, **model)
    before = lyn_tf.load(lyn_tf.fit(config).export).predict(photos[:2])
    assert Run("run").training_examples == [] and all(each.captions for each in before)

    rows = [f"{path.name},A thing of kind {'abc'[n % 3]}.,accept" for n, path in enumerate(photos)]
    Path("answers.csv").write_text("\n".join(["image,label,decision", *rows[:10]]))
    assert main(["review", "run", "--import", "answers.csv"]) == 0
    assert main(["update", "run"]) == 0
    assert len(Run("run").shipped().training_examples) == 10
    ours, served = (lyn_tf.load(x).predict(photos[:2]) for x in ("run", "saved_models/run"))
    assert [each.captions for each in ours] == [each.captions for each in served]
    np.testing.assert_allclose(ours[0].scores, served[0].scores, atol=1e-2)
    np.testing.assert_allclose(ours[0].confidences, served[0].confidences, atol=1e-3)
    assert len(ours[0].confidences) == len(ours[0].captions)
    assert ours[0].scores != before[0].scores

    assert main(["apply", "run", "--to", "txt", "--min-confidence", "0", "--write"]) == 0
    (expected,) = lyn_tf.load("run").predict(photos[-1:])
    assert Path("photos/11.txt").read_text().strip() == expected.captions[0]
