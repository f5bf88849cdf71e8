"""Signals for the trackers' tests, and the textbook loops that they are compared with."""

import numpy as np
import torch

import beambench
from beambench.channels import Random
from support import gaussian


def reception(episodes, antennas, samples, power_db=10, seed=0):
    """Three users on still channels, in noise: snapshots [episode, antenna, sample], and user 0's symbols."""
    signs = torch.view_as_real(gaussian(episodes, 3, samples, seed=seed)).sign()
    symbols = torch.view_as_complex(signs) / 2**0.5
    channel = 10 ** (power_db / 20) * gaussian(episodes, antennas, 3, seed=seed + 1)
    return channel @ symbols + gaussian(episodes, antennas, samples, seed=seed + 2), symbols[:, 0]


def numpy_lms(snapshots, symbols, step):
    """[sample, antenna], [sample] -> [antenna]"""
    w = np.zeros_like(snapshots[0])
    for x, symbol in zip(snapshots, symbols, strict=True):
        w += step * (symbol - np.vdot(w, x)).conjugate() * x
    return w


def numpy_rls(snapshots, symbols, forgetting):
    """The covariance form, from P = I: [sample, antenna], [sample] -> [antenna]."""
    w, p = np.zeros_like(snapshots[0]), np.eye(snapshots.shape[1], dtype=snapshots.dtype)
    for x, symbol in zip(snapshots, symbols, strict=True):
        direction = p @ x
        gain = direction / (forgetting + np.vdot(x, direction))
        w += gain * (symbol - np.vdot(w, x)).conjugate()
        p = (p - np.outer(gain, x.conj() @ p)) / forgetting
    return w


def slots(snapshots, symbols, first_episode=0, pilots=8):
    """[episode, antenna, sample] and [episode, sample], as a tracker hears them."""
    random = Random(("test",), range(first_episode, first_episode + len(symbols)))
    for index, (x, s) in enumerate(zip(snapshots.split(pilots, -1), symbols.split(pilots, -1), strict=True)):
        yield beambench.Slot(x.clone(), s.clone(), index, random)


def weights_by_slot(tracker, heard):
    """[episode, slot, antenna]"""
    state, weights = None, []
    for slot in heard:
        state = tracker.update(state, slot)
        weights.append(tracker.weights(state))
    return torch.stack(weights, 1)


def losses(algo, **task):
    """`sinr_loss` on `clustered`, as [condition, episode]."""
    return beambench.run(algo, "clustered", task=task, metrics=["sinr_loss"]).values["sinr_loss"]
