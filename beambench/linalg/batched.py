"""Products and solves for many tiny matrices. Leading axes are batch axes, the same in both arguments.

BLAS and LAPACK have an overhead for each matrix. Elementwise work on matrices that are `interleaved` has none.
"""

import math

import torch
from torch import Tensor

_MANY = 512  # matrices: with fewer, the elementwise calls cost more than they save
_TINY = 32  # entries of each


def interleaved(matrix: Tensor) -> Tensor:
    """Return the same [..., row, column] with the batch innermost in memory, if the matrices are many and tiny.

    `matmul` and `solve_positive` are faster if their first argument has this layout, and their result then keeps it.
    """
    *batch, rows, columns = matrix.shape
    return _batch_first(_batch_last(matrix)) if math.prod(batch) >= _MANY and rows * columns <= _TINY else matrix


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b`, faster if `a` is `interleaved`. The shapes are [..., m, k], [..., k, n] -> [..., m, n]."""
    if not _is_interleaved(a):
        return a @ b
    terms = zip(_batch_last(a)[:, :, None].unbind(1), _batch_last(b).unbind(), strict=True)
    product = torch.mul(*next(terms))
    for column, row in terms:
        product.addcmul_(column, row)
    return _batch_first(product)


def solve_positive(gram: Tensor, right: Tensor) -> Tensor:
    """Return gram⁻¹·right for a positive definite `gram`. The shapes are [..., m, m], [..., m, n] -> [..., m, n]."""
    if not _is_interleaved(gram):
        solution: Tensor = torch.linalg.inv_ex(gram).inverse @ right
        return solution
    # Gauss-Jordan elimination, which needs no pivoting here. Each step clears a column and drops it.
    system = torch.cat([_batch_last(gram), _batch_last(right)], 1)
    for k in range(len(system)):
        column, rest = system[:, :1], system[:, 1:]
        row = rest[k] * column[k].real.reciprocal()
        system = torch.addcmul(rest, column, row, value=-1)
        system[k] = row
    return _batch_first(system)


def _is_interleaved(matrix: Tensor) -> bool:
    return matrix.ndim > 2 and matrix.stride(-3) == 1 and math.prod(matrix.shape[:-2]) >= _MANY


def _batch_last(matrix: Tensor) -> Tensor:
    """[..., row, column] -> [row, column, ...], in memory too."""
    moved = matrix.movedim((-2, -1), (0, 1))
    return (moved if moved.stride(-1) == 1 else moved.contiguous()).resolve_conj()


def _batch_first(matrix: Tensor) -> Tensor:
    return matrix.movedim((0, 1), (-2, -1))
