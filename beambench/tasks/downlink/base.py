"""What precoding and link share: a base station's hardware, and the outcome of a precoder."""

from dataclasses import dataclass
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

from beambench.tasks.downlink import exchange
from beambench.tasks.snapshot import SnapshotSetup, SnapshotTask


@dataclass(frozen=True, kw_only=True)
class DownlinkSetup(SnapshotSetup):
    rf_chains: int
    phase_bits: int | None = None  # None: phase shifters set any phase

    @property
    def phase_shifters(self) -> int:
        return self.antennas * min(self.rf_chains, self.antennas)


@dataclass(frozen=True)
class Outcome:
    """A checked precoder on the true channel, in double precision. A link has a subcarrier axis after the episode."""

    precoder: Tensor  # [episode, antenna, stream]
    gains: Tensor  # [episode, stream, stream]: from each stream sent to each received, at noise of the task's power
    sinr: Tensor  # [episode, stream]
    rate: Tensor  # [episode]: the task's headline, in bit/s/Hz


@dataclass(frozen=True)
class DownlinkTask(SnapshotTask):
    outcome_type = Outcome

    rf_chains: PositiveInt | None = None
    phase_bits: Annotated[int, Field(ge=1, le=12)] | None = None

    def export(self, evaluator: Any, matlab: bool) -> dict[str, NDArray[Any]]:
        return exchange.problems(evaluator, matlab)
