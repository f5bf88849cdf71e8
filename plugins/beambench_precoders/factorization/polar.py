"""The polar factor of many small matrices."""

import torch
from torch import Tensor

from beambench.linalg import abs2, interleaved, matmul

_FEW = 64  # matrices: up to here an SVD is faster than the steps' overhead
_WEAKEST = 0.04  # the least singular value, over the Frobenius norm, that the steps lift to 1


def nearest_semi_unitary(matrix: Tensor) -> Tensor:
    """UVᴴ, for each UΣVᴴ of [..., row, column].

    Scaled Newton-Schulz steps drive Σ to I by products alone. An SVD takes the ill-conditioned that they leave.
    """
    flat, eps = matrix.flatten(0, -3), torch.finfo(matrix.dtype).eps
    if len(flat) <= _FEW:
        return _by_svd(matrix)
    x, least = interleaved(flat * abs2(flat).sum((1, 2), keepdim=True).rsqrt()), _WEAKEST
    while 1 - least > 4 * eps:
        # σ ← sσ(3 - (sσ)²)/2 takes both ends of [least, 1] to the next `least`, and nothing past 1.
        scale = (3 / (1 + least + least**2)) ** 0.5
        factor = matmul(x.mH, x).mul_(-0.5 * scale**3)
        factor.diagonal(dim1=1, dim2=2).add_(1.5 * scale)
        x = matmul(x, factor)
        least = scale * least * (3 - (scale * least) ** 2) / 2
    x = x.contiguous()
    unfinished = ~(abs2(x).sum((1, 2)) > min(x.shape[1:]) * (1 - 16 * eps))  # or NaN, from zero
    if unfinished.any():
        x[unfinished] = _by_svd(flat[unfinished])
    return x.reshape(matrix.shape)


def _by_svd(matrix: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    nearest: Tensor = left @ right
    return nearest
