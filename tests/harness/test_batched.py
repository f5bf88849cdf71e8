"""The elementwise path for many tiny matrices, against NumPy and against a small batch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from beambench.channels import Random
from beambench.linalg import interleaved, matmul, solve_positive
from beambench_metrics.ber import bit_error_rate
from beambench_precoders.linear import mmse
from precoder_cases import street
from support import gaussian, sum_rate

SIZES = st.integers(1, 6)
BATCHES = st.sampled_from([(), (3,), (600,), (2, 300), (600, 1)])


def test_only_many_tiny_matrices_are_interleaved():
    many, few, large = gaussian(600, 4, 8), gaussian(60, 4, 8), gaussian(600, 8, 8)
    assert interleaved(many).stride(0) == 1
    assert torch.equal(interleaved(many), many)
    assert interleaved(few) is few
    assert interleaved(large) is large


@given(batch=BATCHES, rows=SIZES, terms=SIZES, columns=SIZES)
def test_products_and_solves_match_numpy(batch, rows, terms, columns):
    a = interleaved(gaussian(*batch, terms, rows, dtype=torch.complex128)).mH
    b = gaussian(*batch, terms, columns, seed=1, dtype=torch.complex128)
    product = matmul(a, b)
    np.testing.assert_allclose(product, a.numpy(force=True) @ b.numpy(), atol=1e-12)
    gram = interleaved(a @ a.mH + torch.eye(rows))
    np.testing.assert_allclose(solve_positive(gram, product), np.linalg.solve(gram, product), atol=1e-12)


@pytest.mark.parametrize("noise", [0, 1e-10, 0.1, 1e14])
@pytest.mark.parametrize("spread", [0, 0.01, 0.1, 1])
def test_the_rate_of_nearby_users_does_not_depend_on_the_batch(spread, noise):
    channel = street(600, 4, 8, spread, 0)
    channel[0], channel[1, 2] = 0, 0
    together, apart = mmse(channel, noise), torch.cat([mmse(part, noise) for part in channel.split(100)])
    rates = (sum_rate(channel, precoder, noise or 0.1) for precoder in (together, apart))
    torch.testing.assert_close(*rates, rtol=1e-4, atol=1e-4)


def test_gradients_do_not_depend_on_the_batch():
    channel = gaussian(600, 3, 4, dtype=torch.complex128).requires_grad_()
    together, apart = (torch.autograd.grad(mmse(h, 0.1)[:5].real.sum(), channel) for h in (channel, channel[:5]))
    torch.testing.assert_close(together, apart)


@pytest.mark.parametrize("receivers", [1, 3])
def test_ber_does_not_depend_on_the_batch(receivers):
    gains, uniform = gaussian(600, receivers, 3), Random(("test",), range(600)).uniform(3, 16, 2)
    together, apart = (bit_error_rate(gains[:count], 0.1, 4, uniform[:count]) for count in (600, 5))
    torch.testing.assert_close(together[:5], apart)
