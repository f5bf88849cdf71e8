"""Spatially sparse precoding: El Ayach, Rajagopal, Abu-Surra, Pi and Heath, IEEE TWC 2014."""

import torch
from torch import Tensor

import beambench
from beambench.linalg import abs2
from beambench_precoders.factorization.common import scaled_like, with_norm


def omp(target: Tensor, dictionary: Tensor, rf_chains: int) -> beambench.Hybrid:
    """Factor a precoder T into `rf_chains` beams A of a dictionary and a baseband B, by orthogonal matching pursuit.

    Each step adds the beam that correlates best with the residual T - A B, and refits B by least squares. No beam is
    taken twice, even once the residual is zero. At the end B is scaled so that ‖A B‖ = ‖T‖.
    `target` is [batch, antenna, column]. `dictionary` is [antenna, beam], with entries of modulus 1/√antennas.

    >>> from beambench_precoders.codebook import dft_beams
    >>> target = dft_beams(8)[None, :, [2, 5]] @ torch.tensor([[1], [2j]])
    >>> analog, baseband = omp(target, dft_beams(8), rf_chains=2)
    >>> torch.allclose(analog @ baseband, target, atol=1e-5)
    True
    """
    dictionary = dictionary.to(target.dtype)
    # Beams are rows here. Neighbours in an oversampled dictionary need double precision.
    beams = dictionary.mT.to(torch.complex128).contiguous()
    wanted = residual = target.mT.to(beams.dtype).contiguous()
    if target.shape[2] > target.shape[1]:  # only TTᴴ steers the choice, and a square matrix holds that
        residual = torch.linalg.qr(wanted, mode="r").R
    chosen = torch.empty(len(target), 0, dtype=torch.long, device=target.device)
    basis = beams.new_empty(len(target), 0, beams.shape[1])  # of the chosen beams' span, orthonormal
    for _ in range(rf_chains):
        energy = abs2(residual @ beams.mH).sum(1).scatter(1, chosen, -1)
        chosen = torch.cat([chosen, energy.argmax(1, keepdim=True)], 1)
        beam = beams[chosen[:, -1:]]
        new = with_norm(beam - beam @ basis.mH @ basis, 1)
        basis = torch.cat([basis, new], 1)
        residual = residual - residual @ new.mH * new
    weights = wanted @ beambench.regularized_inverse(beams[chosen], 0.0)
    return scaled_like(target, dictionary.mT[chosen].mT, weights.mT)
