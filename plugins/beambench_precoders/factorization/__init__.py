"""Hybrid precoding as matrix factorisation: target ≈ analog @ baseband. Nothing here knows of channels.

A target is [batch, antenna, column], of any scale; several subcarriers' targets may stand side by side.
Each method works in the target's precision, and returns a product of the target's Frobenius norm.
A `tolerance` has its published meaning: it applies to a target scaled to a mean column power of 1.
"""

from beambench_precoders.factorization.manifold import mo_altmin
from beambench_precoders.factorization.phase_extraction import pe_altmin
from beambench_precoders.factorization.pursuit import omp
from beambench_precoders.factorization.semidefinite import sdr_altmin, sdr_altmin_cvxpy

__all__ = ["mo_altmin", "omp", "pe_altmin", "sdr_altmin", "sdr_altmin_cvxpy"]
