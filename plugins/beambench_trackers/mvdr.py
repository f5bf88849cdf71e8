"""Minimum variance distortionless response, on the covariance of interference and noise."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveFloat
from torch import Tensor

import beambench
from beambench_trackers.estimation import channel_and_interference, exponential_mean, loaded_solve

Forgetting = Annotated[float, Field(ge=0, lt=1)]
FORGETTING = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
LOADINGS = (0.03, 0.1, 0.3, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3)


@dataclass
class MVDR(beambench.Tracker):
    """(mean Q + loading·I)⁻¹ mean ĥ. With the total covariance for Q it would null its own user."""

    channel_forgetting: Forgetting = beambench.tunable(0.3, FORGETTING)
    covariance_forgetting: Forgetting = beambench.tunable(0.5, FORGETTING)
    loading: PositiveFloat = beambench.tunable(1.0, LOADINGS)

    def update(self, state: tuple[Tensor, Tensor] | None, slot: beambench.Slot) -> tuple[Tensor, Tensor]:
        channel, covariance = state or (None, None)
        estimate, interference = channel_and_interference(slot.snapshots, slot.pilots)
        return (
            exponential_mean(channel, estimate, self.channel_forgetting, slot.index),
            exponential_mean(covariance, interference, self.covariance_forgetting, slot.index),
        )

    def weights(self, state: tuple[Tensor, Tensor]) -> Tensor:
        channel, covariance = state
        return loaded_solve(covariance, channel, self.loading)
