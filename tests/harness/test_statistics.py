import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.report.boards import Row
from beambench.statistics import block_mean, median
from support import quick_run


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


def test_the_median_takes_the_tabulated_order_statistics():
    assert median(np.arange(1, 21) ** 2) == (110.5, 15**2 - 110.5)  # the 6th and 15th of 20
    assert median([1, 2, 3, 4, 5]) == (3, None)


def test_a_record_holds_the_mean_variance_and_quantiles_of_the_episodes():
    result = quick_run(task={"episodes": 123})
    values, sample = result.values["sum_rate"][1], result.record.scores["sum_rate"].samples[1]
    assert (len(sample.blocks), sum(result.record.block_sizes)) == (50, 123)
    assert Row([result.record]).estimate("sum_rate", 1).value == pytest.approx(values.mean(), rel=1e-5)
    assert sample.variance == pytest.approx(values.var(ddof=1), rel=1e-3)
    assert sample.quantiles[11] == pytest.approx(np.median(values), rel=1e-3)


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
    whole, part = beambench.Random(("a",), range(50)), beambench.Random(("a",), range(start, 50))
    for method in ("uniform", "complex_normal", "normal"):
        torch.testing.assert_close(getattr(part, method)(width), getattr(whole, method)(width)[start:])


def test_normal_draws_are_normal():
    random = beambench.Random(("a",), range(20_000))
    complex_draws = random.complex_normal() * 2**0.5
    for draws in (random.normal(), complex_draws.real, complex_draws.imag):
        assert scipy.stats.kstest(draws, "norm").pvalue > 0.001
