"""Formulas and batched kernels that tasks, algorithms and metrics share."""

from beambench.linalg.batched import interleaved, matmul, solve_positive
from beambench.linalg.formulas import abs2, equal_power, mmse, phasor, rate, regularized_inverse, sinr

__all__ = [
    "abs2",
    "equal_power",
    "interleaved",
    "matmul",
    "mmse",
    "phasor",
    "rate",
    "regularized_inverse",
    "sinr",
    "solve_positive",
]
