"""Helpers that tests share."""

import os
from pathlib import Path

import pytest
import torch

import beambench

OUTSIDE = Path(os.environ.get("BEAMBENCH_TEST_DATA", Path(__file__).parents[2] / "shared"))


def outside(relative):
    """A file that the project may not ship. The test skips where it is absent."""
    path = OUTSIDE / relative
    if not path.exists():
        pytest.skip(f"needs {relative} in $BEAMBENCH_TEST_DATA")
    return path


def gaussian(*shape, seed=0, dtype=torch.complex64):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def sum_rate(channel, precoder, noise):
    """[batch], in double precision. `precoder` is a matrix or a Hybrid."""
    if isinstance(precoder, beambench.Hybrid):
        precoder = precoder.analog.cdouble() @ precoder.baseband.cdouble()
    return beambench.rate(beambench.sinr(channel.cdouble() @ precoder.cdouble(), noise)).sum(-1)
