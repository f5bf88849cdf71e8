"""The public API: all that a plugin or a script may use, as `beambench.NAME`."""

from beambench.beamformers import Beamformer, Hybrid
from beambench.errors import BeambenchError, UnsupportedError, unknown
from beambench.linalg import abs2, equal_power, rate, regularized_inverse, sinr
from beambench.progress import progress
from beambench.randomness import Random
from beambench.tasks.precoding.problem import Examples, Precoder, Problem, Setup

__all__ = ["Beamformer", "Hybrid", "BeambenchError", "UnsupportedError", "unknown", "abs2", "equal_power", "rate", "regularized_inverse", "sinr", "progress", "Random", "Examples", "Precoder", "Problem", "Setup"]
