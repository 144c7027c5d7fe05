"""The three generators, against exhaustive search and against captions worked out by hand."""

import math
import re
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import pytest
from baselines.grammar.made_up import thing
from scipy.stats import chi2_contingency

from lyn_tf.baselines.grammar.generators.babytalk import BabyTalk, Placing
from lyn_tf.baselines.grammar.generators.midge import Midge
from lyn_tf.baselines.grammar.generators.yang import Yang, log_likelihood_ratio, viterbi
from lyn_tf.baselines.grammar.scene import PREPOSITIONS, SUITED, Scene, relation_of
from lyn_tf.baselines.grammar.trees import bracketed, indefinite_article
from lyn_tf.baselines.grammar.word_scenes import CHOICES, WordScenes


def texts(generator, *objects, relations=(), actions=(), count=1):
    scene = Scene(objects, dict(relations), tuple(map(thing, actions)))
    return [tree.text() for _, tree in generator.generate(scene, count)]


def random_scene(rng, size):
    labels = ["dog", "man", "ball", "bench", "grass", "park", "owl", "zyzzyva"]
    objects = tuple(
        thing(
            str(rng.choice(labels)),
            rng.uniform(0.1, 1),
            str(at),
            [thing(str(rng.choice(labels)), rng.uniform(0.1, 1))] * int(rng.integers(2)),
            **{word: rng.random() for word in ("black", "old")},
        )
        for at in range(size)
    )
    relations = {(a.id, b.id): str(rng.choice(list(SUITED))) for a, b in permutations(objects, 2)}
    return Scene(objects, relations, (thing("run", rng.uniform(0.1, 1)),))


def test_midge_by_hand(statistics):
    dog = thing("dog", brown=0.8, black=0.6, big=0.5, wooden=0.9)
    scene = Scene((thing("ball", red=0.29), dog), {("dog", "ball"): "by"})
    ((score, tree),) = Midge(statistics, bonus=10).generate(scene, 1)
    assert bracketed(tree) == (
        "(ROOT (NP (NP (DT a) (JJ big) (JJ brown) (NN dog)) (PP (IN with) (NP (DT a) (NN ball))))"
        " (. .))"
    )
    products = (0.8 * 8 / 29, 0.5 * 8 / 29, 10 / 50 * 10 / 22)
    assert score == pytest.approx(3 * 10 + sum(math.log(math.sqrt(each)) for each in products))
    assert [(w["source"], [d["label"] for d in w["detections"]]) for w in tree.words()] == [
        *[("corpus", []), ("detection", ["big"]), ("detection", ["brown"]), ("detection", ["dog"])],
        *[("boxes", ["dog", "ball"]), ("corpus", []), ("detection", ["ball"])],
    ]


def test_midges_rules(statistics):
    midge, man, dog = Midge(statistics), thing("man"), thing("dog")
    assert texts(midge, thing("man", old=0.9, black=0.9)) == ["An old man in black."]
    assert texts(midge, thing("dog", black=0.9), thing("dog", id="2")) == ["Dogs."]
    # The best color competes alone, and then fails the test of the corpus.
    assert texts(midge, thing("bench", red=0.9, wooden=0.5, brown=0.4)) == ["A wooden bench."]
    assert texts(midge, thing("dog", red=0.9, brown=0.8)) == ["A dog."]
    bench = thing("bench")
    assert texts(midge, bench, man, relations={("man", "bench"): "above"}) == ["A man on a bench."]
    assert texts(midge, bench, man, relations={("man", "bench"): "below"}) == ["A man and a bench."]
    assert texts(midge, man, thing("ball"), thing("owl")) == ["A man with a ball and an owl."]
    assert texts(midge, thing("ball"), dog, actions=["chase"]) == ["A dog chasing a ball."]
    assert texts(midge, thing("park"), dog, actions=["run"], count=3) == [
        *("A dog running in the park.", "A dog runs in the park.", "A dog in the park.")
    ]
    assert texts(midge, thing("ball"), dog) == ["A dog with a ball."]
    guessing = Midge(statistics, guess_verbs=True)
    assert texts(guessing, thing("ball"), dog) == ["A dog chasing a ball."]
    assert "A dog chasing." not in texts(guessing, dog, count=9)
    five = map(thing, ("man", "dog", "ball", "bench", "park"))
    assert texts(midge, *five)[0].count(".") == 2


@pytest.mark.parametrize("seed", range(8))
def test_midges_short_list_begins_its_whole_list(statistics, seed):
    midge, scene = Midge(statistics, guess_verbs=True), random_scene(np.random.default_rng(seed), 3)
    whole = [score for score, _ in midge.generate(scene, 10_000)]
    assert len(whole) < 10_000 and whole == sorted(whole, reverse=True)
    assert [score for score, _ in midge.generate(scene, 3)] == pytest.approx(whole[:3])


def test_babytalks_potentials_by_hand(statistics):
    crf, dog = BabyTalk(statistics, text_weight=0.5, no_attribute=0.05), thing("dog", black=0.8)
    # Of 101 adjectives of 6 kinds, 32 are "black"; of the dog's 29, 12 are.
    text = (12 + 5 * 33 / 108) / (29 + 5)
    found = [score for score, _ in crf.attribute_potentials(dog, dog)]
    assert found == pytest.approx([math.log(0.05), math.log(0.8 * text**0.5)])

    objects = (thing("man"), thing("bench"), dog)
    free, below = (
        {label: score for score, label in crf.placing_potentials(scene, (0, 1), objects[:2])}
        for scene in (Scene(objects), Scene(objects[:2], {("man", "bench"): "below"}))
    )
    assert sum(math.exp(score / 0.5) for score in free.values()) == pytest.approx(1)
    on = Placing(0, "on", 1)
    assert 20 / 25 < math.exp(free[on] / 0.5) < 1  # all 20 triples, and a part of the smoothing
    assert below[on] == pytest.approx(2 * (free[on] + math.log(0.01)))


@pytest.mark.parametrize(("seed", "size"), list(product(range(3), (1, 2, 3))))
def test_the_crf_against_exhaustive_search(statistics, seed, size):
    """Adds up every joint labelling: up to 2³ labels × 3³ attributes × 72³ prepositions."""
    crf, scene = BabyTalk(statistics), random_scene(np.random.default_rng(seed), size)
    totals = []
    for labels in product(*((each, *each.rivals) for each in scene.objects)):
        nodes = list(map(crf.attribute_potentials, labels, scene.objects))
        for i, j in combinations(range(size), 2):
            nodes.append(list(crf.placing_potentials(scene, (i, j), (labels[i], labels[j]))))
            assert len(nodes[-1]) == 2 * len(PREPOSITIONS)
        joint = sum(np.ix_(*(np.float32([score for score, _ in node]) for node in nodes))).ravel()
        joint = joint[joint >= joint.max() - 6]
        totals += list(np.sort(joint)[-5:] + sum(math.log(each.probability) for each in labels))
    expected = sorted(totals, reverse=True)[:3]
    assert [score for score, _ in crf.decode(scene, 3)] == pytest.approx(expected, abs=1e-4)


def test_babytalks_template(statistics):
    crf = BabyTalk(statistics)
    objects = thing("man", old=0.9), thing("dog", black=0.9), thing("dog", id="2")
    (text,) = texts(crf, *objects)
    assert text.startswith(
        "This is a picture of one man and two dogs. "
        "The old man is with the first black dog, and with the second dog. The "
    )
    assert texts(crf, thing("dog", brown=0.9)) == ["This is a picture of one brown dog."]
    # The text outweighs a detector that can hardly tell two labels apart.
    doubtful = thing("ball", 0.5, rivals=[thing("bench", 0.49)])
    assert texts(crf, thing("man"), doubtful, relations={("man", "ball"): "above"}) == [
        "This is a picture of one man and one bench. The man is on the bench."
    ]


def all_paths(steps, state=None):
    if not steps:
        return [(0.0, ())]
    return [
        (gain + score, (following, *path))
        for gain, following in steps[0](state)
        for score, path in all_paths(steps[1:], following)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_the_hmm_against_exhaustive_search(statistics, seed):
    rng = np.random.default_rng(seed)
    tables = rng.normal(size=(4, 5, 5))
    dense = [lambda state, own=own: zip(own[state or 0], range(5), strict=True) for own in tables]
    assert viterbi(dense, 7) == [
        (pytest.approx(score), path) for score, path in sorted(all_paths(dense), reverse=True)[:7]
    ]
    hmm, scene = Yang(statistics, ratios=bool(seed % 2)), random_scene(rng, 4)
    expected = sorted((score for score, _ in all_paths(hmm.steps(scene))), reverse=True)
    assert [score for score, _ in hmm.generate(scene, 3)] == pytest.approx(expected[:3])


def test_the_log_likelihood_ratio_is_the_g_test():
    g = chi2_contingency([[12, 18], [8, 162]], correction=False, lambda_="log-likelihood")[0]
    assert log_likelihood_ratio(12, 30, 20, 200) == pytest.approx(g)
    assert log_likelihood_ratio(2, 30, 20, 200) == 0


def test_yang_by_hand(statistics):
    hmm = Yang(statistics, ratios=False, emission_weight=1, undetected=0.05)
    scene = Scene((thing("ball", 0.8), thing("grass", 0.7), thing("dog", 0.6, black=0.9)))
    ((score, tree),) = hmm.generate(scene, 1)
    assert tree.text() == "The dog is chasing the ball on the grass."
    nouns, verb = 0.8 * 0.6 * 31 / 51, 0.05 * 12 / 29 * 1
    place, preposition = 0.7 * math.sqrt(21 / 61 * 12 / 34) * 12 / 21, 1 * 0.005
    assert score == pytest.approx(math.log(nouns * verb * place * preposition))

    men = thing("man"), thing("man", id="2"), thing("bench")
    assert texts(hmm, *men) == ["Two men are sitting on the bench in the park."]
    assert texts(Yang(statistics, guess_scene=False), *men) == ["Two men are sitting on the bench."]
    assert texts(Yang(statistics, guess_scene=False), thing("park")) == ["The park is there."]


@pytest.mark.parametrize("kind", [Midge, BabyTalk, Yang])
def test_the_text_the_tree_and_the_words_agree(statistics, kind):
    for seed in range(12):
        scene = random_scene(np.random.default_rng(seed), 1 + seed)
        for _, tree in kind(statistics).generate(scene, 2):
            words = [each["word"] for each in tree.words()]
            assert re.findall(r"\w+", tree.text().lower()) == words
            assert re.findall(r" (\w+)\)", bracketed(tree)) == words
            for each in tree.words():
                assert bool(each["detections"]) == (each["source"] in ("detection", "boxes"))


def test_relations_and_articles():
    table = (0, 50, 100, 100)
    boxes = {"above": (20, 10, 40, 55), "against": (20, 45, 40, 90), "by": (110, 0, 150, 40)}
    assert {relation_of(box, table): box for box in boxes.values()} == boxes
    assert relation_of(table, boxes["above"]) == "below"
    assert relation_of(table, boxes["against"]) == "by"
    words = ("owl", "umbrella", "hour", "uniform", "european", "house", "unicycle")
    assert list(map(indefinite_article, words)) == ["an"] * 3 + ["a"] * 4


WORDS = ["a", "dog", "dogs", "man", "ball", "red", "black", "running", "runs", "three"]
USUAL = {name: values[0] for name, values in CHOICES.items()}


def test_a_scene_from_word_detectors(statistics):
    probabilities = np.array([1, 0.6, 0.8, 0.5, 0.4, 0.7, 0.2, 0.4, 0.6, 0.9])
    boxes = np.array([[0, 0, 1, 0.4]] * 4 + [[0, 0.5, 1, 1]] * 6)
    words = WordScenes(statistics, WORDS, [("man", "dog", 0.1), ("dog", "ball", 0.6)])
    scene = words.scene(probabilities, boxes, USUAL)
    dogs, ball = scene.objects
    assert (dogs.label, dogs.count, dogs.score, dogs.rivals[0].label) == ("dog", 3, 0.8, "man")
    assert (dogs.attributes, [each.label for each in ball.attributes]) == ((), ["red"])
    assert [(each.label, each.score) for each in scene.actions] == [("run", 0.6)]
    assert scene.relations == {("dogs", "ball"): "above", ("ball", "dogs"): "below"}
    (lone,) = words.scene(probabilities / 100, None, USUAL).objects
    assert (lone.label, lone.count) == ("dog", None)
    assert texts(Yang(statistics), replace(lone, rivals=()))[0].startswith("The dogs are")


def test_synonyms_by_hand(statistics):
    """Each of 20 images has "a dog with a ball" and "a man with a ball"."""
    said = np.zeros((2, len(WORDS)), bool)
    said[0, [1, 4]] = said[1, [3, 4]] = True
    found = WordScenes(statistics, WORDS).find_synonyms(np.ones((20, len(WORDS))), [said] * 20)
    assert found == [("dog", "man", round(0.5 / (20 * 20 / 40 + 0.5), 3))]
