"""Channels that are hard for precoders, and NumPy versions of the formulas to check them against."""

import itertools
import math

import numpy as np
import torch
from hypothesis import strategies as st

import beambench
from beambench.channels import Random
from beambench.linalg import abs2
from support import gaussian, overall


def street(batch, users=4, antennas=8, spread=0.1, seed=0):
    """Users side by side, each with a direct path and two echoes. `spread` is that of their angles' sines."""
    rng = np.random.default_rng(seed)
    sines = rng.uniform(-1, 1, (batch, 1, 3)) + spread * rng.normal(size=(batch, users, 3))
    gains = np.exp(2j * np.pi * rng.random((batch, users, 3))) * [1, 0.1, 0.03]
    paths = gains[..., None] * np.exp(1j * np.pi * sines[..., None] * np.arange(antennas))
    return torch.from_numpy(paths.sum(2)).to(torch.complex64)


def noise_at(snr_db, channel):
    return torch.full((len(channel),), 10 ** (-snr_db / 10))


def setup(antennas=8, users=4, rf_chains=4, snr_db=(10.0,)):
    return beambench.Setup(
        antennas=antennas, users=users, rf_chains=rf_chains, snr_db=snr_db, device=torch.device("cpu")
    )


def pose(channel, noise, rf_chains=4):
    return beambench.Problem(channel, noise, rf_chains, Random(("test",), range(len(channel))))


@st.composite
def awkward(draw, antennas=(1, 2, 8, 256), hybrid=False):
    """A channel and noise, with users that may coincide or be 100 dB apart, at any SNR a run can have."""
    antennas = draw(st.sampled_from(antennas))
    users, seed = draw(st.integers(1, min(antennas, 5) if hybrid else 5)), draw(st.integers(0, 999))
    apart = gaussian(1, users, antennas, seed=seed)
    near = [street(1, users, antennas, spread, seed) for spread in (0, 1e-4, 0.1)]
    channel = torch.cat([apart, apart[:, torch.arange(users) // 2], *near])
    channel = torch.cat([channel, channel * torch.logspace(0, -5, users)[:, None]])
    channel = channel / abs2(channel).mean((1, 2), keepdim=True).sqrt()
    noise = torch.tensor([1e-10, 1e-6, 1e-2, 1, 1e14])
    return channel.repeat(len(noise), 1, 1), noise.repeat_interleave(len(channel))


def power(precoder):
    return abs2(overall(precoder)).sum((1, 2))


def numpy_hybrid(h, analog, noise):
    """F_RF (GᴴG + K·noise·F_RFᴴF_RF)⁻¹Gᴴ with equal power, for one channel."""
    g = h @ analog
    f = analog @ np.linalg.solve(g.conj().T @ g + len(h) * noise * analog.conj().T @ analog, g.conj().T)
    return f / np.linalg.norm(f, axis=0) / math.sqrt(len(h))


def numpy_rates(h, noise, rf_chains):
    """The sum rate of one channel for every choice of DFT beams."""
    antennas = h.shape[1]
    dft = np.fft.fft(np.eye(antennas), norm="ortho")
    rates = []
    for beams in itertools.combinations(range(antennas), rf_chains):
        received = abs(h @ numpy_hybrid(h, dft[:, beams], noise)) ** 2
        signal = received.diagonal()
        rates.append(np.log2(1 + signal / (received.sum(1) - signal + noise)).sum())
    return np.array(rates)
