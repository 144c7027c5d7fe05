"""Each model against counts by hand, or against a search through everything that it sums over."""

from collections import Counter
from itertools import combinations, islice, pairwise, permutations
from math import log, prod

import numpy as np
import pytest
from baselines.grammar.samples import phrase, ranked_texts, sentences, trained
from hypothesis import given
from hypothesis import strategies as st

from lyn_tf.baselines.grammar.ordering import alignment, hmm
from lyn_tf.baselines.grammar.ordering.alignment import AlignmentOrderer
from lyn_tf.baselines.grammar.ordering.classes import ClassOrderer
from lyn_tf.baselines.grammar.ordering.hmm import HmmOrderer
from lyn_tf.baselines.grammar.ordering.ngram import END, START, KneserNey, NgramOrderer, discounts
from lyn_tf.baselines.grammar.ordering.orderer import by_length
from lyn_tf.baselines.grammar.ordering.words import lexicon_of, symbol


def test_a_word_has_its_commonest_tag_if_it_occurs_twice():
    texts = ["Light box", "light light", "red stone", "stone wall"]
    assert lexicon_of(sentences(texts)) == {"light": "JJ", "stone": "JJ"}
    assert lexicon_of(sentences(texts[::-1])) == {"light": "JJ", "stone": "JJ"}
    assert lexicon_of(sentences([*texts, "old stone"]))["stone"] == "NN"


def test_unknown_words_fall_into_classes_by_tag_or_shape_and_by_suffix():
    words = ["red", "tidal", "naval", "3-legged", "bed"]
    found = [symbol(word, frozenset(["red"]), {"red": "JJ", "tidal": "JJ"}) for word in words]
    assert found == ["red", "<UNK JJ al>", "<UNK  al>", "<UNK 9- ed>", "<UNK  >"]


def test_kneser_ney_by_hand():
    model = KneserNey([["a", "b"], ["a", "b"], ["b"]], order=2)
    # Distinct words before a, b and the end: 1, 2 and 1. The discounts of 0.5, 1 and 0.5 free half
    # of those 4, which these three and the unseen word share.
    a, b, unseen = 0.5 / 4 + 1 / 8, 1 / 4 + 1 / 8, 1 / 8
    assert [model.probability((word,)) for word in "abz"] == pytest.approx([a, b, unseen])
    # After the start come a twice and b once, after a comes b twice, and after b the end 3 times.
    steps = (2 - 1 + 1.5 * a) / 3, (2 - 1 + 1 * b) / 2, (3 - 1.5 + 1.5 * a) / 3
    assert model.log_probability(["a", "b"]) == pytest.approx(log(prod(steps)))
    assert model.probability(("a", "z")) == pytest.approx(unseen / 2)
    assert model.probability(("z", "b")) == pytest.approx(b)


def test_discounts_by_hand():
    # Y = 10 / (10 + 2 · 5), and the discount of k is k − (k + 1) · Y · n(k + 1) / n(k).
    assert discounts(Counter({1: 10, 2: 5, 3: 2, 4: 1})) == pytest.approx((0.5, 1.4, 2))
    assert discounts(Counter({1: 10, 2: 1, 3: 50, 4: 1})) == (0.5, 1, 1.5)  # one is negative


def textbook_probability(texts, gram, order=5):
    """Chen and Goodman's recursion, with each count found by going through the text again."""
    padded = [(START, *words, END) for words in texts]

    def windows(size):
        found = (own[at : at + size] for own in padded for at in range(len(own) - size + 1))
        return [each for each in found if each != (START,)]

    def count(own):
        if len(own) == order or own[0] == START:
            return windows(len(own)).count(own)
        return len({longer for longer in windows(len(own) + 1) if longer[1:] == own})

    if not gram:
        return 1 / (len(set(windows(1))) + 1)
    counts = {each: count(each) for each in set(windows(len(gram)))}
    taken = [0, *discounts(Counter(counts.values()))]
    siblings = [n for each, n in counts.items() if each[:-1] == gram[:-1]]
    lower, own = textbook_probability(texts, gram[1:]), counts.get(gram, 0)
    freed = sum(taken[min(n, 3)] for n in siblings)
    return (own - taken[min(own, 3)] + freed * lower) / sum(siblings) if siblings else lower


LETTERS = st.lists(st.sampled_from("abc"), max_size=6)


@given(st.lists(LETTERS, min_size=1, max_size=20), LETTERS)
def test_kneser_ney_is_the_textbooks_and_sums_to_one(texts, before):
    model, context = KneserNey(texts), (START, *before)[-4:]
    words = {word for text in texts for word in text} | {END, "unseen"}
    found = {word: model.probability((*context, word)) for word in words}
    assert found == pytest.approx({w: textbook_probability(texts, (*context, w)) for w in words})
    assert sum(found.values()) == pytest.approx(1)


def test_the_ngram_model_alone_lets_the_noun_decide():
    model = trained(NgramOrderer, ["red hot pepper", "hot red sun"] * 3)
    assert model.sort(["hot", "red"], "pepper") == [("red", "hot")]
    assert model.sort(["hot", "red"], "sun") == [("hot", "red")]


def test_classes_by_hand():
    texts = ["a b c d box", "a c d box", "b d box", "e d box", "c e box", "f g h i j box"]
    model = trained(ClassOrderer, [*texts, "c d box", "j x y z box"])
    # c is at 2 in all four phrases. j prefers 1 and 4, which is no class. f is at 5, so at 4.
    expected = {"a": [3, 4], "b": [2, 3], "c": [2, 2], "d": [1, 1], "e": [1, 2], "f": [4, 4]}
    assert {word: model.classes.get(word) for word in "abcdefj"} == expected | {"j": None}
    assert model.sort(list("abcdef")) == [tuple("fabced")]
    assert model.sort(["h", "c"]) == [("h", "c")]
    assert model.sort(["g", "f"]) == [("f", "g"), ("g", "f")]
    assert model.sort(["d", "unseen"]) == [("unseen", "d")]
    assert model.sort(["unseen", "a"]) == [("a", "unseen")]


def test_a_share_of_exactly_a_quarter_is_no_preference():
    assert trained(ClassOrderer, ["a b box"] * 3 + ["b a box"]).classes == {
        "a": [2, 2],
        "b": [1, 1],
    }


def paths(model, rows):
    """Every way from the start through ever nearer states to the noun, and its probability."""
    states = model.emissions.shape[1]
    for path in combinations(range(states, 0, -1), len(rows)):
        moves, emitted = list(pairwise((states + 1, *path, 0))), list(zip(rows, path, strict=True))
        chances = [model.moves[move] for move in moves]
        yield moves, emitted, prod(chances + [model.emissions[row, at - 1] for row, at in emitted])


@pytest.mark.parametrize("seed", range(3))
def test_forward_backward_is_the_sum_over_all_paths(seed):
    rng = np.random.default_rng(seed)
    model = HmmOrderer(list("abc"), {}, rng.random((4, 5)), np.tril(rng.random((7, 7)), -1))
    phrases = [phrase(text) for text in ("a b n", "b b n", "c z a n", "a b c a b n", "c a n")]
    emitted, moved = np.zeros((4, 5)), np.zeros((7, 7))
    for each in phrases:
        ways = list(paths(model, ["abcz".index(word) for word in each.modifiers]))
        total = sum(way[2] for way in ways)
        assert model.scores([each]) == pytest.approx([log(total)])
        for moves, emissions, probability in ways:
            for move in moves:
                moved[move] += probability / total
            for row, state in emissions:
                emitted[row, state - 1] += probability / total
    batches = [model.rows([phrases[at] for at in group]) for group in by_length(phrases)]
    for found, expected in zip(model.expected_counts(batches), (emitted, moved), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("with_moves", [False, True])
def test_each_step_of_em_raises_the_posterior_and_keeps_distributions(with_moves):
    phrases = list(map(phrase, ranked_texts()))
    start, posteriors = HmmOrderer.uniform(phrases, {}), []
    for model in islice(start.iterations(phrases, with_moves), 6):
        prior = hmm.EMISSION_PRIOR * np.log(model.emissions).sum()
        prior += hmm.MOVE_PRIOR * np.log(model.moves[start.moves > 0]).sum()
        posteriors.append(prior + sum(model.scores([each])[0] for each in phrases))
        np.testing.assert_allclose(model.emissions.sum(0), 1)
        np.testing.assert_allclose(model.moves.sum(1)[1:], 1)
        assert not np.triu(model.moves).any()
    assert (np.diff(posteriors) > 0).all()
    assert np.array_equal(model.moves, start.moves) != with_moves


def best_alignment(scores):
    """The total and the columns, of all ways to give the words columns from left to right."""
    ways = combinations(range(scores.shape[1]), len(scores))
    return max((sum(row[at] for row, at in zip(scores, way, strict=True)), way) for way in ways)


@given(st.integers(1, 6), st.integers(0, 1000))
def test_dynamic_programming_finds_the_best_of_all_alignments(words, seed):
    scores = np.random.default_rng(seed).normal(size=(words, 6))
    table, (total, columns) = alignment.alignment_table(scores), best_alignment(scores)
    assert table[-1].max() == pytest.approx(total)
    assert tuple(alignment.best_columns(table)) == columns


def test_the_best_order_is_the_best_of_all_orders_in_all_alignments():
    words, lexicon = ["big", "tidal", "3-d", "stone"], {"big": "JJ", "stone": "NN"}
    features = sorted({each for word in words[1:] for each in alignment.features_of(word, lexicon)})
    weights = np.random.default_rng(0).normal(size=(len(features), 6))
    model = AlignmentOrderer(features, lexicon, [*weights, np.zeros(6)])
    own = {w: np.isin(features, alignment.features_of(w, lexicon)) @ weights for w in words}
    best = max(permutations(words), key=lambda o: best_alignment(np.array([own[w] for w in o])))
    assert model.sort(words) == [best]


def test_the_first_alignment_by_hand():
    # Six words fill the six columns. Then "b a" goes where b and a were seen.
    examples = [np.array([[0, 2], [0, 1]]), np.array([[0, word] for word in (2, 2, 3, 3, 3, 1)])]
    weights = alignment.most_likely(["filled=", "word=a", "word=b", "word=c"], examples)
    # With a prior of 5, columns 0 and 5 are filled in 2 phrases of 2, and the others in 1.
    np.testing.assert_allclose(np.exp(weights[0]), [7 / 5, 1, 1, 1, 1, 7 / 5])
    # a is 2 of all 8 words, and the prior's mass for three words is 15.
    counts, filled = np.array([0, 0, 0, 0, 0, 2]), np.array([2, 1, 1, 1, 1, 2])
    np.testing.assert_allclose(np.exp(weights[1]), (counts + 15 / 4) / (filled + 15) * 4)


def test_the_perceptron_is_the_mean_of_plain_updates():
    rng = np.random.default_rng(1)
    start = rng.normal(size=(12, 6)) * 3
    examples = [rng.permutation(12)[: 2 * size].reshape(size, 2) for size in (2, 3, 2, 4, 2, 2)]
    examples.append(np.array([[0, 1], [2, 3]]))
    start[0, 0] = start[2, 5] = 30  # so that the last example wins by the margin
    weights, history, shuffler = start.copy(), [], np.random.default_rng(0)
    for at in [*shuffler.permutation(7), *shuffler.permutation(7)]:
        orders = [np.array(order) for order in permutations(examples[at])]
        true, *wrong = [(*best_alignment(weights[order].sum(1)), order) for order in orders]
        rival = max(wrong, key=lambda each: each[0])
        if true[0] - rival[0] <= alignment.MARGIN:
            for (_, columns, order), sign in ((true, 1), (rival, -1)):
                for rows, column in zip(order, columns, strict=True):
                    weights[rows, column] += sign * alignment.STEP
        history.append(weights.copy())
    assert 0 < sum(np.array_equal(*pair) for pair in pairwise(history)) < 10
    found = alignment.averaged_perceptron(start, examples, epochs=2)
    np.testing.assert_allclose(found, np.mean(history, axis=0))
