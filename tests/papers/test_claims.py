"""The rule that judges claims."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beambench.common.statistics import Estimate, Share
from beambench.papers import claims
from beambench.papers.claims import (
    AGREES,
    INCONCLUSIVE,
    NOT_TESTABLE,
    OPPOSITE,
    OTHER_SIZE,
    Claim,
    above,
    at_most,
    below,
    size,
    within,
)
from beambench.papers.quantities import of_repeats, shown

TRUTHS = [  # what a paper states, and a value for which it is right
    (size(23.7), 23.7),
    (size(-2.3), -2.3),
    (size(1.2, 2.8), 2.8),
    (size(6.4, none=1), 6.4),
    (size(0.143, none=1), 0.143),
    (at_most(1.2), 1.2),
    (at_most(8), -3),
    (within(0.5), -0.5),
    (above(), 2),
    (below(1), 0.5),
]


def verdict(ours, stated, *references):
    return Claim("", "", ours, stated, references).verdict


@pytest.mark.parametrize(("stated", "truth"), TRUTHS)
@pytest.mark.parametrize("error", [0, 0.01, 0.3])
def test_a_perfect_replication_agrees(stated, truth, error):
    assert verdict(Estimate(truth, error * abs(truth)), stated) == AGREES


@pytest.mark.parametrize(("stated", "truth"), TRUTHS)
def test_an_interval_too_wide_to_tell_the_effect_from_none_is_inconclusive(stated, truth):
    assert verdict(Estimate(truth, 30), stated) == verdict(Estimate(truth, None), stated) == INCONCLUSIVE


@pytest.mark.parametrize(("stated", "truth", "expected"), [(size(23.7), 23.7, 0.95), (at_most(23.7), 23.7, 0.975)])
def test_noisy_replications_agree_as_often_as_their_intervals_cover(stated, truth, expected):
    runs = np.random.default_rng(0).normal(truth, 5, (2000, 10))
    agreeing = np.mean([verdict(of_repeats(run), stated) == AGREES for run in runs])
    assert agreeing == pytest.approx(expected, abs=0.015)


def test_noise_alone_seldom_agrees_with_an_order():
    runs = np.random.default_rng(0).normal(size=(2000, 10))
    assert np.mean([verdict(of_repeats(run), above()) == AGREES for run in runs]) == pytest.approx(0.025, abs=0.01)


@pytest.mark.parametrize(
    ("ours", "stated", "expected"),
    [
        (Estimate(26.1, 2.7), size(23.7), AGREES),
        (Estimate(0.1434, 0), size(0.143, none=1), AGREES),
        (Estimate(0.1436, 0), size(0.143, none=1), OTHER_SIZE),
        (Estimate(10, 2), size(23.7), OTHER_SIZE),
        (Estimate(40, 2), size(23.7), OTHER_SIZE),
        (Estimate(-3, 2), size(23.7), OPPOSITE),
        (Estimate(1, 2), size(23.7), INCONCLUSIVE),
        (Estimate(0.8, 0.1), size(6.4, none=1), OPPOSITE),
        (Estimate(3, 0), size(0.143, none=1), OPPOSITE),
        (Estimate(-1, 0.5), above(), OPPOSITE),
        (Estimate(0, 0), above(), INCONCLUSIVE),
        (Estimate(2, 0.5), below(1), OPPOSITE),
        (Estimate(1.5, 0.1), at_most(1.2), OTHER_SIZE),
        (Estimate(2.3, 0.5), at_most(1.2), OTHER_SIZE),
        (Estimate(2.5, 0.5), at_most(1.2), OPPOSITE),
        (Estimate(-2, 0.5), within(0.5), OPPOSITE),
        (Estimate(math.nan, None), above(), NOT_TESTABLE),
        ("no such hardware", above(), NOT_TESTABLE),
    ],
)
def test_each_verdict(ours, stated, expected):
    assert verdict(ours, stated) == expected


@pytest.mark.parametrize(
    ("ours", "stated", "reference", "expected"),
    [
        (-1, size(15.3), 2, NOT_TESTABLE),
        (-1, size(15.3), 30, OPPOSITE),
        (2, size(15.3), 15.2, OTHER_SIZE),
        (2, at_most(1.2), 1.77, NOT_TESTABLE),
        (2, at_most(1.2), 0.5, OTHER_SIZE),
        (1, at_most(1.2), 1.77, AGREES),  # a reference row is no bound
    ],
)
def test_what_nothing_on_the_board_meets_is_not_testable(ours, stated, reference, expected):
    assert verdict(Estimate(ours, 0.2), stated, Estimate(reference, 0.2)) == expected


def test_the_table_says_when_an_open_direction_still_rules_out_the_size():
    table = claims.table([Claim("", "", Estimate(1, arm), size(23.7)) for arm in (2, 30)])
    assert table.columns[-1].cells == ["inconclusive in direction; not the paper's size", "inconclusive"]


@given(st.floats(0, 100), st.floats(0.1, 300))
def test_a_shares_interval_is_written_within_its_limits(value, arm):
    written = shown(Share(value, arm))
    if "±" in written:
        assert 0 <= value - arm < value + arm <= 100
    else:
        low, high = map(float, written.partition("(")[2].rstrip(")").split(" to "))
        assert 0 <= low <= high <= 100
