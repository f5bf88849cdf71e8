"""What algorithms are built from: their base class, training, tuning and batched iteration."""

from beambench.algorithms.base import Beamformer, Hardware, Hybrid, leaves
from beambench.algorithms.iteration import steps_between_checks
from beambench.algorithms.training import train
from beambench.algorithms.tuning import tunable, tune
from beambench.common.limits import require_memory
from beambench.common.progress import progress
from beambench.common.settings import INCIDENTAL

__all__ = [
    "INCIDENTAL",
    "Beamformer",
    "Hardware",
    "Hybrid",
    "leaves",
    "progress",
    "require_memory",
    "steps_between_checks",
    "train",
    "tunable",
    "tune",
]
