import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels import Random
from beambench.common.statistics import apply, average, block_means, differ_paired, differ_unpaired, median
from beambench.results.record import Blocks
from beambench.results.row import Row
from support import quick_run


def block_mean(means, sizes, denominators=1.0):
    return block_means(np.array([means], float), np.array(sizes, float), denominators).estimates()[0]


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=50).filter(lambda x: np.ptp(x) > 1e-3))
def test_equal_blocks_give_students_interval(means):
    low, high = scipy.stats.ttest_1samp(means, 0).confidence_interval()
    assert block_mean(means, [7] * len(means)) == pytest.approx(((low + high) / 2, (high - low) / 2), abs=1e-9)


def test_one_block_has_no_interval():
    assert block_mean([3.0], [1]) == (3, None)


def test_the_interval_of_a_ratio_covers_the_truth():
    rng = np.random.default_rng(0)
    bottoms = rng.normal(10, 2, (2000, 20))
    estimates = [block_mean(0.9 * bottom + rng.normal(0, 1, 20), [1] * 20, bottom) for bottom in bottoms]
    assert np.mean([abs(value - 0.9) <= ci95 for value, ci95 in estimates]) == pytest.approx(0.95, abs=0.015)


@given(st.integers(0, 999), st.integers(2, 50))
def test_a_function_of_means_has_the_jackknifes_interval(seed, count):
    a, b = np.random.default_rng(seed).uniform(1, 2, (2, count))
    without = np.array([np.delete(a, block).mean() ** np.delete(b, block).mean() for block in range(count)])
    width = scipy.stats.t.ppf(0.975, count - 1) * np.sqrt((count - 1) * without.var())
    [found] = apply(np.power, *(block_means(x[None], np.ones(count)) for x in (a, b))).estimates()
    assert found == pytest.approx((a.mean() ** b.mean(), width))


def test_the_median_takes_the_tabulated_order_statistics():
    assert median(np.arange(1, 21) ** 2) == (110.5, 15**2 - 110.5)  # the 6th and 15th of 20
    assert median([1, 2, 3, 4, 5]) == (3, None)


@given(st.integers(0, 999), st.integers(2, 50), st.integers(1, 100))
def test_paired_tests_agree_with_scipy(seed, blocks, tests):
    rng = np.random.default_rng(seed)
    values = 5 * rng.normal(size=blocks) + rng.normal(size=(8, blocks)) + rng.normal(size=(8, 1))
    means = block_means(values, np.ones(blocks))
    expected = scipy.stats.ttest_rel(values[:4, None], values[None, 4:], axis=-1).pvalue < 0.05 / tests
    assert (differ_paired(means, means, tests)[:4, 4:] == expected).all()


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_unpaired_tests_agree_with_scipy(seed, count, other_count):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(6, count)), rng.normal(2, 0.5, (5, other_count))
    sides = [(x.mean(1), x.var(1, ddof=1) / x.shape[1], np.full(len(x), x.shape[1] - 1)) for x in (a, b)]
    expected = scipy.stats.ttest_ind(a[:, None], b[None], axis=-1, equal_var=False).pvalue < 0.05
    assert (differ_unpaired(*sides) == expected).all()


def test_rounding_is_no_difference_and_one_block_shows_none():
    values = np.random.default_rng(0).normal(10, 1, 50)
    means = block_means(np.array([values, values * (1 + 1e-6), values * (1 + 1e-3)]), np.ones(50))
    assert differ_paired(means, means, 3)[0].tolist() == [False, False, True]
    single = block_means(np.array([[1.0], [9.0]]), np.ones(1))
    assert not differ_paired(single, single, 1).any()


@pytest.mark.parametrize(("shared", "blocks"), [(0.0, 50), (1.0, 50), (0.0, 30)])
def test_an_average_of_boards_covers_the_truth_even_if_they_share_random_numbers(shared, blocks):
    rng = np.random.default_rng(0)
    first = rng.normal(size=(4000, 50))
    second = shared * first[:, :blocks] + (1 - shared) * rng.normal(size=(4000, blocks))
    estimates = average([block_means(part, np.ones(part.shape[1])) for part in (first, second)]).estimates()
    assert np.mean([abs(value) <= ci95 for value, ci95 in estimates]) == pytest.approx(0.95, abs=0.012)


@given(st.integers(0, 999), st.sampled_from([1, 2]), st.sampled_from([0, 1e-30, 1, 1e9]), st.integers(2, 50))
def test_packed_blocks_keep_their_mean_and_their_interval(seed, width, scale, count):
    rng = np.random.default_rng(seed)
    means, sizes = scale * rng.lognormal(0, 3, (3, count)), rng.integers(4, 6, count).astype(float)
    stored = Blocks.model_validate_json(Blocks.pack(means, sizes, width).model_dump_json()).unpack(sizes)
    for before, after in zip(*(block_means(x, sizes).estimates() for x in (means, stored)), strict=True):
        assert after.value == pytest.approx(before.value, rel=1e-6, abs=0)
        assert after.ci95 == pytest.approx(before.ci95, rel=1e-2 if width == 1 else 1e-4, abs=0)


def test_a_record_holds_the_mean_variance_and_quantiles_of_the_episodes():
    result = quick_run(task={"episodes": 123})
    values, score, row = result.values["sum_rate"][1], result.record.scores["sum_rate"], Row([result.record])
    assert (row.blocks("sum_rate").shape, sum(result.record.block_sizes)) == ((2, 2, 50), 123)
    assert row.estimate("sum_rate", 1).value == pytest.approx(values.mean(), rel=1e-6)
    assert score.variance[1] == pytest.approx(values.var(ddof=1), rel=1e-3)
    assert score.quantiles[1] == pytest.approx(np.quantile(values, score.levels), rel=1e-3)


def test_the_interval_reflects_how_few_positions_there_are():
    """Draws from 80 positions, each of a fixed quality: the interval must cover the population's mean."""
    rng, covered = np.random.default_rng(0), []
    request = beambench.Request("test", beambench.Sizes(2, 1), 0, range(2000), 2000, blocks=10)
    picks = request.pick(80).numpy()
    for _ in range(1000):
        value, ci95 = block_mean(rng.normal(size=80)[picks].reshape(10, -1).mean(1), [200] * 10)
        covered.append(abs(value) <= ci95)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@given(st.integers(1, 6), st.integers(1, 5), st.integers(0, 30))
def test_users_are_distinct_and_blocks_share_no_position(users, blocks, spare):
    positions = users * blocks + spare
    picks = beambench.Request("test", beambench.Sizes(users, 1), 0, range(20 * blocks), 20 * blocks, blocks)
    picks = picks.pick(positions)
    assert all(len(set(episode)) == users for episode in picks.tolist())
    shares = [set(block.flatten().tolist()) for block in picks.split(20)]
    assert sum(map(len, shares)) == len(set.union(*shares))


def test_every_choice_of_users_is_equally_likely():
    picks = beambench.Request("train", beambench.Sizes(3, 1), 0, range(24_000), 24_000, 1).pick(4)
    counts = picks.unique(dim=0, return_counts=True)[1]
    assert len(counts) == 24
    assert scipy.stats.chisquare(counts).pvalue > 0.001


@given(st.integers(0, 40), st.integers(1, 9))
def test_random_numbers_belong_to_their_episode(start, width):
    whole, part = Random(("a",), range(50)), Random(("a",), range(start, 50))
    for method in ("uniform", "complex_normal", "normal"):
        torch.testing.assert_close(getattr(part, method)(width), getattr(whole, method)(width)[start:])


def test_normal_draws_are_normal():
    random = Random(("a",), range(20_000))
    complex_draws = random.complex_normal() * 2**0.5
    for draws in (random.normal(), complex_draws.real, complex_draws.imag):
        assert scipy.stats.kstest(draws, "norm").pvalue > 0.001
