"""The factorisations beside their peers, from equal starts and with the published stopping rule."""

from functools import partial

import numpy as np
import pytest

from beambench_precoders.codebook import dft_beams
from beambench_precoders.eigen import eigenmodes
from beambench_precoders.factorization import mo_altmin, omp, pe_altmin, sdr_altmin, sdr_altmin_cvxpy
from precoders.test_factorization import looped, mo_pymanopt, omp_loop, pe_loop, posed, residual
from support import gaussian


@pytest.fixture
def race(compare):
    """The peer factors the first `few` channels, on which the mean residuals must agree to `share`."""

    def run(name, ours, peer_name, peer, *, size=(8, 4), batch=2000, few, share=1e-4, target):
        _, wanted, start = posed(batch, *size)

        def check(mine, theirs):
            ratio = residual(wanted, mine)[:few].mean() / residual(wanted[:few], theirs).mean()
            assert abs(ratio - 1) < share

        compare(
            f"{name}, {size[0]}x{size[1]}, {batch:,} channels",
            ours=lambda: ours(wanted, start),
            peer=lambda: peer(wanted[:few], start[:few]),
            peer_name=peer_name,
            items=batch,
            peer_items=few,
            check=check,
            target=target,
        )

    return run


@pytest.mark.parametrize(("size", "batch", "few"), [((8, 4), 2000, 100), ((64, 8), 500, 50)])
def test_mo_altmin(race, size, batch, few):
    peer = partial(looped, mo_pymanopt)
    race("MO-AltMin", mo_altmin, "pymanopt", peer, size=size, batch=batch, few=few, share=0.015, target=100)


def test_pe_altmin(race):
    race("PE-AltMin", pe_altmin, "NumPy loop", partial(looped, pe_loop), few=2000, target=20)


def test_omp(race):
    dictionary = dft_beams(8)
    peer = partial(looped, partial(omp_loop, dictionary=dictionary.cdouble().numpy()))
    race("OMP", lambda target, _: omp(target, dictionary, 4), "NumPy loop", peer, few=2000, target=20)


def test_eigenmodes(compare):
    channel = gaussian(128, 36, 144)
    compare(
        "Eigenmodes, 144x36, 128 subcarriers",
        ours=lambda: eigenmodes(channel, 3),
        peer=lambda: np.linalg.svd(channel.numpy(), full_matrices=False),
        peer_name="NumPy SVD",
        items=len(channel),
        check=lambda ours, theirs: np.testing.assert_allclose(ours.power.sqrt(), theirs.S[:, :3], rtol=1e-5),
    )


def test_sdr_altmin(race):
    race("SDR-AltMin", sdr_altmin, "cvxpy", sdr_altmin_cvxpy, few=10, target=1000)
