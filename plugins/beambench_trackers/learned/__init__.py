"""Trackers that are trained on episodes with their truth."""

from beambench_trackers.learned.direct import CNN, FCDNN, LSTM
from beambench_trackers.learned.neural_mvdr import NeuralMVDR
from beambench_trackers.learned.unfolded import MBDL

__all__ = ["CNN", "FCDNN", "LSTM", "MBDL", "NeuralMVDR"]
