import itertools
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from beambench.report import markdown
from beambench.results.board import boards
from beambench.results.composite import composite
from beambench.results.record import Machine
from simulated import cost, score, simulated

LEVEL = np.random.default_rng(0).normal(0, 0.1, 20)


def labels(ranking):
    return [entry[0].label for entry in ranking.entries]


@pytest.mark.parametrize(
    "seeds",
    [[[(0, 0)]] * 3, [[(0, 0), (1, 0)]] * 3, [[(0, 0), (0, 1)]] * 3, [[(0, 0), (1, 0)], [(0, 0)], [(2, 0)]]],
    ids=["one seed", "data seeds", "fit seeds", "unlike seeds"],
)
def test_equal_algorithms_are_covered_and_tied(seeds):
    """Three algorithms whose true mean is 10 meet the same channels, each with noise of its own."""
    rng, covered, all_tied = np.random.default_rng(0), [], []
    for _ in range(300):
        channels = rng.normal(10, 3, (3, 12))
        [board] = boards(
            simulated(channels[seed] + rng.normal(size=12), name, seed=seed, fit_seed=fit_seed)
            for name, own in zip("abc", seeds, strict=True)
            for seed, fit_seed in own
        )
        covered += [abs(value - 10) <= ci95 for value, ci95 in board.ranking.estimates]
        all_tied.append(board.ranking.tied.sum() == 6)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
    assert np.mean(all_tied) >= 0.93


def test_equal_networks_tie_though_each_fit_has_its_own_luck():
    rng, tied = np.random.default_rng(0), []
    for _ in range(200):
        fits = itertools.product("ab", range(3))
        [board] = boards(simulated(10 + LEVEL + rng.normal(), name, fit_seed=fit_seed) for name, fit_seed in fits)
        tied.append(board.ranking.tied[0, 1])
    assert np.mean(tied) == pytest.approx(0.96, abs=0.03)


def test_ties_are_those_of_scipys_paired_test_corrected_for_all_pairs():
    rng = np.random.default_rng(1)
    values = rng.normal(10, 5, (2, 50)) + rng.normal(size=(10, 2, 50)) + np.arange(10)[:, None, None] / 8
    [board] = boards(simulated(blocks, str(index)) for index, blocks in enumerate(values))
    ordered = values.mean(1)[list(map(int, labels(board.ranking)))]
    assert (np.diff(ordered.mean(1)) < 0).all()
    pairs = list(itertools.combinations(range(10), 2))
    p = np.array([scipy.stats.ttest_rel(ordered[a], ordered[b]).pvalue for a, b in pairs])
    assert [board.ranking.tied[pair] for pair in pairs] == list(p > 0.05 / 45)
    assert (p < 0.05 / 45).any()
    assert ((p > 0.05 / 45) & (p < 0.05)).any()  # or the correction would go untested


def test_a_lucky_seed_does_not_win_a_place():
    lucky = [simulated(10 + LEVEL, "lucky"), simulated(20 + LEVEL, "lucky", seed=1)]
    [board] = boards([*lucky, simulated(11 + LEVEL, "better")])
    assert labels(board.ranking) == ["better", "lucky"]
    assert not board.ranking.tied.any()
    assert "different seeds" in markdown.summary([board])


def test_a_loss_ranks_from_the_least():
    [board] = boards(simulated(value + LEVEL, str(value), better="lower") for value in (2, 1, 3))
    assert labels(board.ranking) == ["1", "2", "3"]


def contenders():
    figures = {"a": (10, 0.3, 1e6), "b": (8, 0.1, 1e4), "c": (6, 0.2, 1e2), "opaque": (99, 0.9, None)}
    return [
        simulated(
            [rate] * 2,
            name,
            others={"ber": score([ber] * 2, "lower"), "nmse": score([1, 2], None)},
            costs={"flops": cost(flops)},
        )
        for name, (rate, ber, flops) in figures.items()
    ]


def test_j_is_the_weighted_sum_of_scaled_terms():
    [board] = boards(contenders())
    values = {row.label: j for row, j in composite(board, {"rate": 4, "ber": 2, "flops": 1}).items()}
    assert values == pytest.approx({"a": 4 - 2 - 1, "b": 2 - 0 - 0.5, "c": 0 - 1 - 0})


def test_j_compares_no_times_across_machines():
    machines = [Machine(processor=name, threads=1) for name in "xxy"]
    timed = [{"latency": cost(time, portable=False)} for time in (1, 2, 3)]
    [board] = boards(simulated(LEVEL, n, machine=m, costs=c) for n, m, c in zip("abc", machines, timed, strict=True))
    assert {row.label: j for row, j in composite(board, {"latency": 1}).items()} == {"a": 0, "b": -1}


@pytest.mark.parametrize(
    ("weights", "status", "message"),
    [
        ("rate=4, flops=1", 0, "J = 4·rate - 1·flops"),
        ("rat=1", 1, "Did you mean 'rate'"),
        ("nmse=1", 1, "ranks nothing"),
        ("rate=0", 1, "Every weight is 0"),
        *((bad, 1, "METRIC=WEIGHT") for bad in ("1,2", "rate", "rate=-1", "rate=nan", "rate=inf", "")),
    ],
)
def test_weights_are_checked(command, weights, status, message):
    for record in contenders():
        record.save(Path("results"))
    run = command("leaderboard", "--weights", weights, "--no-figures")
    assert run.status == status
    assert message in run.out + run.err
