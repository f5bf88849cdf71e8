"""Intervals against SciPy's."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import simulated
from beambench.papers import claims
from beambench.papers.adaptive import readings
from beambench.papers.claims import Claim
from beambench.papers.dl_hbf.readings import share
from beambench.papers.experiments import Experiment
from beambench.papers.quantities import costs, of_repeats, ratio, reported, reported_with_interval, score
from beambench.report.rows import Row

SEEDS, BLOCKS = st.integers(0, 2**32 - 1), st.integers(3, 50)


def row(*fits, **options):
    """From each fit's block means."""
    return Row([simulated.simulated(blocks, fit_seed=seed, **options) for seed, blocks in enumerate(fits)])


def student(values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return pytest.approx(((low + high) / 2, (high - low) / 2), rel=2e-3, abs=1e-4)


@given(SEEDS, BLOCKS)
def test_a_difference_of_scores_has_the_paired_interval(seed, count):
    luck, first, second = np.random.default_rng(seed).normal(size=(3, count))
    a, b = 3 * luck + first, 3 * luck + second
    assert (score(row(a), "rate") - score(row(b), "rate")).estimate == student(a - b)


def test_a_score_is_averaged_over_the_chosen_conditions():
    blocks = np.random.default_rng(0).normal(size=(3, 20))
    assert score(row(blocks), "rate", snr_db=[0, 2]).estimate == student(blocks[[0, 2]].mean(0))


def test_a_ratio_has_the_delta_methods_interval():
    a, b = 10 + np.random.default_rng(0).normal(size=(2, 50))
    value = a.mean() / b.mean()
    arm = stats.t.ppf(0.975, 49) * stats.sem(a - value * b) / b.mean()
    assert (score(row(a), "rate") / score(row(b), "rate")).estimate == pytest.approx((value, arm), rel=0.01)


def test_the_interval_covers_the_luck_of_episodes_and_of_fits():
    """On the same episodes, refitting moves the score twice as far as other episodes would."""
    random, covered, by_blocks_alone = np.random.default_rng(0), 0, 0
    for _ in range(200):
        fits = row(*(random.normal(size=25) + 0.4 * random.normal(size=(3, 1))))
        (value, arm), narrow = score(fits, "rate").estimate, fits.estimate("rate").ci95
        covered, by_blocks_alone = covered + (abs(value) < arm), by_blocks_alone + (abs(value) < narrow)
    assert by_blocks_alone < 175 < 186 <= covered


def test_a_report_has_students_interval_over_the_fits():
    values = [34.0, 37.5, 33.0]
    records = row(*np.ones((3, 10))).records
    fits = [
        r.model_copy(update={"reports": {"test": {"x": x, "± x": 2}}}) for r, x in zip(records, values, strict=True)
    ]
    assert reported(Row(fits), "test", "x").estimate == student(values)
    assert of_repeats(values).estimate == student(values)
    assert reported(Row(fits[:1]), "test", "x").estimate == (34, None)
    assert reported_with_interval(Row(fits[:1]), "x") == (34, 2)


@pytest.mark.parametrize(("split", "episodes"), [("test", 60), ("validation", 20)])
def test_an_accuracy_on_few_episodes_is_unsure_however_well_the_fits_agree(split, episodes):
    fits = [r.model_copy(update={"reports": {split: {"x": 40}}}) for r in row(*np.ones((3, 10))).records]
    low, high = stats.binomtest(round(0.4 * episodes), episodes).proportion_ci(method="wilson")
    assert share(Row(fits), split, "x") == pytest.approx((40, 50 * (high - low)), rel=0.02)


def test_the_effects_of_the_condition_number_are_scipys():
    random = np.random.default_rng(0)
    number = random.uniform(0, 20, 50)  # `simulated.score` gives the quantiles of a uniform spread
    errors, sinr = number + 5 * random.normal(size=50), 10 - 0.3 * number + random.normal(size=50)
    scores = {"condition_number": number, "ber_qpsk": errors, "sinr": sinr}
    record = row(np.ones(50), algo="mvdr", others={name: simulated.score([x]) for name, x in scores.items()}).first
    at_rest = record.model_copy(update={"conditions": [{"snr_db": 5, "speed_kmh": 0}]})
    reading = readings.Reading({"runs": Experiment([at_rest])}, {"mvdr": readings.Runs("runs", "runs", None)})

    expected = stats.pearsonr(number, errors)
    value, arm = reading.ber_correlation("mvdr").estimate
    assert value == pytest.approx(expected.statistic, abs=1e-4)
    assert 2 * arm == pytest.approx(np.ptp(expected.confidence_interval()), rel=0.3)
    decibels = stats.linregress(number, sinr).slope * np.ptp(number) / 2
    assert reading.conditioning_cost("mvdr").value == pytest.approx(100 * (1 - 10 ** (decibels / 10)), abs=0.01)


def test_a_time_has_the_interval_of_its_jobs():
    times = [1.0, 2.0, 1.2]
    jobs = [row(np.ones(5), costs={"latency": simulated.cost(time, portable=False)}).first for time in times]
    assert list(costs([Row(jobs), Row(jobs[:1])], "latency").values()) == [student(times), (1, None)]


def test_a_time_from_another_machine_tests_nothing():
    rows = [row(np.ones(5), algo=name, costs={"latency": simulated.cost(2, portable=False)}) for name in "abc"]
    [record] = rows[2].records
    rows[2] = Row([simulated.altered(record, machine=record.header.machine.model_copy(update={"threads": 99}))])
    a, b, c = costs(rows, "latency").values()
    assert (ratio(a, b).value, math.isnan(c.value)) == (1, True)
    assert Claim("", "", ratio(a, c), claims.above(1)).verdict == claims.NOT_TESTABLE
