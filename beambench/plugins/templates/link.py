from dataclasses import dataclass

import torch

import beambench


@dataclass
class Example(beambench.LinkBeamformer):
    """The wideband channel's strongest directions, with a matched filter on each subcarrier."""

    def design(self, problem: beambench.LinkProblem) -> beambench.Transceiver:
        """Return F and W, each as [batch, subcarrier, antenna, stream], with ‖F‖_F <= 1 on each subcarrier."""
        h = problem.channel  # [batch, subcarrier, user_antenna, antenna]
        directions = torch.linalg.eigh((h.mH @ h).mean(1, keepdim=True)).eigenvectors
        precoder = beambench.equal_power(directions[..., -problem.setup.streams :]).expand(-1, h.shape[1], -1, -1)
        return beambench.Transceiver(precoder, combiner=h @ precoder)


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {"example": Example}
