"""Quick algorithms that take a recording through the tracking and link tasks."""

from dataclasses import dataclass

import torch

import beambench

MVDR = {"name": "mvdr", "channel_forgetting": 0.3, "covariance_forgetting": 0.5, "loading": 1}


@dataclass
class EigenBeams(beambench.LinkBeamformer):
    def design(self, problem):
        left, _, right = torch.linalg.svd(problem.channel, full_matrices=False)
        streams = problem.setup.streams
        return beambench.Transceiver(right.mH[..., :streams] / streams**0.5, left[..., :streams])
