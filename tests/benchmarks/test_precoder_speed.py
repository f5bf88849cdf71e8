import numpy as np
import pytest
import torch

from beambench_precoders.codebook import beam_choices, best_choice
from beambench_precoders.cone_program import ConeProgram
from beambench_precoders.linear import mmse
from beambench_precoders.socp import socp_duality
from precoder_cases import noise_at, numpy_rates, power
from support import gaussian


@pytest.mark.parametrize(("users", "antennas", "batch"), [(4, 8, 4096), (8, 64, 256)])
def test_mmse(compare, users, antennas, batch):
    """The peer is `rzf_precoder` less its product with the symbols. It works in single precision, `mmse` in double."""
    rzf_precoding_matrix = pytest.importorskip("sionna.phy.mimo").rzf_precoding_matrix
    channel = gaussian(batch, users, antennas)
    compare(
        f"MMSE, {antennas}x{users}, {batch:,} channels",
        ours=lambda: mmse(channel, 0.1),
        peer=lambda: rzf_precoding_matrix(channel, users * 0.1),
        peer_name="Sionna rzf_precoding_matrix",
        items=batch,
        check=lambda ours, peer: torch.testing.assert_close(ours * users**0.5, peer),
        target=2,
        rounds=30,
    )


def test_labelling_10000_channels(compare):
    channel, choices = gaussian(10_000, 4, 8), beam_choices(8, 4)
    noise, few = noise_at(10, channel), channel[:100].cdouble().numpy()
    compare(
        "Labelling 10,000 channels, 8x4",
        ours=lambda: best_choice(channel, noise, choices),
        peer=lambda: [numpy_rates(h, 0.1, 4).argmax() for h in few],
        peer_name="NumPy loop",
        items=len(channel),
        peer_items=len(few),
        check=lambda ours, peer: np.testing.assert_array_equal(ours[: len(few)], peer),
    )


def test_least_power_socp(compare):
    channel = gaussian(2000, 4, 8)
    noise, few = noise_at(20, channel), channel[:50].cdouble()
    program = ConeProgram(4, 8)  # compiled by the warm-up, off the clock

    def check(ours, peer):
        peer_power = [precoder.norm() ** 2 for precoder in peer]
        np.testing.assert_allclose(power(ours[: len(few)]), peer_power, rtol=1e-6)

    compare(
        "Least-power SOCP, 8x4",
        ours=lambda: socp_duality(channel, noise, 10.0),
        peer=lambda: [program.precode(h, 0.01, 10.0) for h in few],
        peer_name="cvxpy with DPP",
        items=len(channel),
        peer_items=len(few),
        check=check,
        target=100,
    )
