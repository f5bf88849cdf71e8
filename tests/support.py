"""Helpers that tests share."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import beambench
from beambench.channels.loader import Loader
from beambench.plugins.registry import Registry
from beambench_channels.recorded import Recorded

OUTSIDE = Path(os.environ.get("BEAMBENCH_TEST_DATA", Path(__file__).parents[2] / "shared"))
REFERENCE = Path(__file__).parent / "reference"


def reference(name):
    """The outputs of an outside implementation, as tensors by name: see reference/README.md."""
    with np.load(REFERENCE / f"{name}.npz") as file:
        return {key: torch.from_numpy(values) for key, values in file.items()}


def outside(relative):
    """A file that the project may not ship. The test skips where it is absent."""
    path = OUTSIDE / relative
    if not path.exists():
        pytest.skip(f"needs {relative} in $BEAMBENCH_TEST_DATA")
    return path


def algorithms(task=None):
    """The built-in algorithms that compute their answers, for one task or all."""
    return [n for n, cls in Registry().algorithms.items() if not cls.precomputed and task in (None, *cls.tasks)]


def brief(name):
    """An algorithm's settings, with any training cut short."""
    return {"name": name, "epochs": 1} if hasattr(Registry().algorithms[name], "epochs") else {"name": name}


def gaussian(*shape, seed=0, dtype=torch.complex64):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def overall(precoder):
    """A matrix, or the product of a Hybrid, in double precision."""
    if isinstance(precoder, beambench.Hybrid):
        return precoder.analog.cdouble() @ precoder.baseband.cdouble()
    return precoder.cdouble()


def sinr(channel, precoder, noise):
    return beambench.sinr(channel.cdouble() @ overall(precoder), noise)


def sum_rate(channel, precoder, noise):
    return beambench.rate(sinr(channel, precoder, noise)).sum(-1)


FIXED_MVDR = {"name": "mvdr", "channel_forgetting": 0.3, "covariance_forgetting": 0.5, "loading": 1}  # nothing to tune
QUICK = {"episodes": 60, "train_episodes": 100, "snr_db": [0, 10]}
QUICK_ARGUMENTS = ["task.episodes=60", "task.train_episodes=100", "task.snr_db=[0,10]", "metrics=[sum_rate]"]


def quick_run(algo="mmse", dataset="rayleigh", task=None, metrics=("sum_rate",), **options):
    """A small run through the Python API."""
    return beambench.run(algo, dataset, task=QUICK | (task or {}), metrics=metrics, **options)


def recorded(array, axes, split=None, **settings):
    @dataclass
    class InMemory(Recorded):
        title = "memory"

        def open(self):
            return beambench.Recording(array, axes.split(), self.split, **settings)

        def identity(self):
            return {}

    return InMemory(split=split)


def draw(source, split="test", episodes=50, users=4, antennas=8, seed=0):
    """A source's channels [episode, user, antenna] and gains [episode, user]."""
    values, gain = Loader.open(source, split, beambench.Sizes(users, antennas), seed, episodes).draw()
    return values[:, 0, 0, :, 0], gain
