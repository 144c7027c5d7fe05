import numpy as np
import pytest
from scipy import stats

from lyn_tf.evaluation.metrics.bleu import bleu
from lyn_tf.evaluation.metrics.significance import Sample, holm, interval, paired_test, signed_rank


def means(rng, difficulty, seeds=1, seed_noise=0.0):
    """A system with quirks of its own on each image, and runs with quirks of theirs."""
    images = len(difficulty)
    runs = rng.normal(0, 0.5, (seeds, images)) + rng.normal(0, seed_noise, (seeds, 1))
    return Sample.of_means(difficulty + rng.normal(0, 0.3, images) + runs)


def bleus(rng, difficulty, seeds=1, seed_noise=0.0):
    lengths = rng.integers(6, 15, (seeds, len(difficulty), 1))
    totals = lengths - np.arange(4)
    skill = (0.5 + 0.15 * difficulty + rng.normal(0, seed_noise / 8, (seeds, 1))).clip(0.1, 0.9)
    matched = rng.binomial(totals, skill[..., None] ** np.arange(1, 5))
    rows = np.concatenate([matched, totals, np.full_like(lengths, 11)], axis=-1)
    return Sample(rows.astype(float), lambda sums: bleu(sums)[..., 3])


def test_with_one_seed_it_is_scipys_paired_t_test():
    first, second = np.random.default_rng(0).gamma(1, size=(2, 1, 40))
    expected = stats.ttest_rel(first[0], second[0])
    found = paired_test(Sample.of_means(first), Sample.of_means(second))
    assert found.p == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_where_only_seeds_vary_it_is_scipys_welch_test():
    difficulty = np.random.default_rng(0).normal(size=30)
    first, second = np.array([0.1, 0.3, 0.25]), np.array([0.0, 0.05, -0.1, 0.12])
    found = paired_test(*(Sample.of_means(difficulty + x[:, None]) for x in (first, second)))
    assert found.p == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)


def test_runs_of_one_seed_are_paired_in_any_order():
    difficulty = np.random.default_rng(0).normal(size=30)
    first, second = np.array([0.1, 0.5, 0.25]), np.array([0.05, 0.41, 0.22])
    one = Sample.of_means(difficulty + first[:, None], seeds=(0, 1, 2))
    for seeds, reference in [((2, 1, 0), stats.ttest_rel), ((2, 1, 7), stats.ttest_ind)]:
        other = Sample.of_means(difficulty + second[::-1, None], seeds=seeds)
        assert paired_test(one, other).p == pytest.approx(reference(first, second).pvalue, 1e-3)


def test_a_corpus_score_gets_scipys_bootstrap_interval():
    rng = np.random.default_rng(1)
    sample = bleus(rng, rng.normal(size=200))
    rows = sample.statistics[0]
    low, high = stats.bootstrap(
        (np.arange(200),),
        lambda drawn: bleu(rows[drawn].sum(axis=0))[3],
        method="percentile",
        n_resamples=4000,
        rng=rng,
    ).confidence_interval
    found = interval(sample)
    assert found.value == pytest.approx(bleu(rows.sum(axis=0))[3])
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.05 * (high - low))


def test_weights_count_and_images_without_a_score_do_not():
    sample = Sample.of_means(np.array([[1.0, np.nan, 4.0]]), np.array([[2, 5, 1]]))
    assert interval(sample)[:3] == (2, 1, 4)


@pytest.mark.parametrize("system", [means, bleus])
@pytest.mark.parametrize(("seeds", "seed_noise"), [(1, 0.0), (3, 0.06), (3, 0.5)])
def test_about_one_in_twenty_pairs_of_equal_systems_is_significant(system, seeds, seed_noise):
    rng = np.random.default_rng(seeds)
    found = []
    for _ in range(600):
        difficulty = rng.normal(size=100)
        found.append(paired_test(*(system(rng, difficulty, seeds, seed_noise) for _ in "ab")).p)
    assert 0.025 < np.mean(np.less(found, 0.05)) < 0.075


def test_intervals_hold_the_truth_although_seeds_vary():
    rng = np.random.default_rng(0)
    found = [interval(means(rng, rng.normal(size=60), 3, 0.3)) for _ in range(200)]
    assert 0.92 < np.mean([each.low < 0 < each.high for each in found]) < 0.995


def test_a_system_does_not_differ_from_itself():
    sample = Sample.of_means(np.array([[0.1, 0.7, 0.3]]))
    assert paired_test(sample, sample) == (0, 0, 0, 1)


@pytest.mark.parametrize("size", [4, 9, 14, 60])
def test_signed_rank_is_scipys_and_rounding_breaks_no_tie(size):
    first, second = np.random.default_rng(0).integers(3, 9, (2, size))
    expected = stats.wilcoxon(first, second).pvalue
    assert signed_rank(first / 3 - second / 3) == pytest.approx(expected)
    assert signed_rank(np.zeros(size)) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]
    assert holm([]) == []
