from dataclasses import dataclass

import torch

import beambench


@dataclass
class Example(beambench.Tracker):
    """A filter matched to a running estimate of the channel."""

    forgetting: float = beambench.tunable(0.5, [0.0, 0.3, 0.7, 0.9])  # tuned, unless set: algo.forgetting=0.8

    def update(self, state: torch.Tensor | None, slot: beambench.Slot) -> torch.Tensor:
        """Return the new state, which here is w as [batch, antenna]. In the first slot `state` is None."""
        estimate = (slot.snapshots * slot.pilots.conj()[:, None]).mean(-1)  # of [batch, antenna, pilot]
        return estimate if state is None else self.forgetting * state + (1 - self.forgetting) * estimate


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {"example": Example}
