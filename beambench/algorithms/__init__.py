"""What algorithms are built from: their base class, training, tuning and batched iteration."""

from beambench.algorithms.base import Beamformer, Hardware, Hybrid, Precomputed, leaves
from beambench.algorithms.functions import FunctionAdapter
from beambench.algorithms.iteration import State, iterate
from beambench.algorithms.training import train
from beambench.algorithms.tuning import tunable, tune
from beambench.common.limits import require_memory
from beambench.common.progress import progress
from beambench.common.settings import INCIDENTAL, assign

__all__ = [
    "INCIDENTAL",
    "Beamformer",
    "FunctionAdapter",
    "Hardware",
    "Hybrid",
    "Precomputed",
    "State",
    "assign",
    "iterate",
    "leaves",
    "progress",
    "require_memory",
    "train",
    "tunable",
    "tune",
]
