import numpy as np
import torch

from beambench_trackers.lms import lms
from beambench_trackers.rls import rls
from beambench_trackers.socp import robust_cvxpy, robust_newton
from support import gaussian
from tracker_cases import numpy_lms, numpy_rls, reception

ANTENNAS, PILOTS, SLOTS, PEER_EPISODES = 8, 8, 25, 16


def compare_updates(compare, job, episodes, step, start, peer, target):
    """`step(state, snapshots, pilots)` hears one slot of every episode; the weights are its state's first part."""
    snapshots, pilots = reception(episodes, ANTENNAS, SLOTS * PILOTS)
    slots = [(x.clone(), s.clone()) for x, s in zip(snapshots.split(PILOTS, -1), pilots.split(PILOTS, -1), strict=True)]
    few = [
        (x.T.contiguous().numpy(), s.numpy())
        for x, s in zip(snapshots[:PEER_EPISODES].cdouble(), pilots.cdouble(), strict=False)
    ]

    def ours():
        state = start
        for slot in slots:
            state = step(state, *slot)
        return state[0]

    compare(
        f"{job} updates, 8 antennas",
        ours=ours,
        peer=lambda: [peer(*episode) for episode in few],
        peer_name="NumPy loop",
        items=episodes * SLOTS * PILOTS,
        peer_items=PEER_EPISODES * SLOTS * PILOTS,
        check=lambda ours, peer: np.testing.assert_allclose(ours[:PEER_EPISODES], peer, atol=1e-4),
        target=target,
        rounds=7,
    )


def test_lms(compare):
    steps = torch.full((2048, PILOTS), 0.001)
    compare_updates(
        compare,
        "LMS",
        len(steps),
        lambda w, x, s: [lms(*w, x, s, steps)],
        [None],
        lambda x, s: numpy_lms(x, s, 0.001),
        30,
    )


def test_rls(compare):
    zeros = torch.zeros(1024, ANTENNAS, dtype=torch.complex64)
    start = zeros, torch.diag_embed(zeros + 1)
    compare_updates(
        compare,
        "RLS",
        len(zeros),
        lambda state, x, s: rls(*state, x, s, 0.9),
        start,
        lambda x, s: numpy_rls(x, s, 0.9),
        20,
    )


def test_robust_socp(compare):
    interference, channel, few = reception(2000, ANTENNAS, 16)[0], gaussian(2000, ANTENNAS, seed=9), 30
    covariance = interference @ interference.mH / 16 + torch.eye(ANTENNAS)
    compare(
        "Robust SOCP, 8 antennas",
        ours=lambda: robust_newton(covariance, channel, 0.3),
        peer=lambda: robust_cvxpy(covariance[:few], channel[:few], 0.3),  # compiled by the warm-up, off the clock
        peer_name="cvxpy with DPP",
        items=len(channel),
        peer_items=few,
        check=lambda ours, peer: np.testing.assert_allclose(ours[:few], peer, atol=3e-4),
        target=100,
        rounds=7,
    )
