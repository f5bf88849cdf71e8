"""One batch under one condition, as metrics see it: the truth, and what the algorithm made of it."""

from dataclasses import dataclass

from torch import Tensor

from beambench.linalg import sinr
from beambench.randomness import Random
from beambench.tasks.hardware import checked_precoder
from beambench.tasks.precoding.problem import Examples, Precoder


@dataclass(frozen=True)
class Outcome:
    """A checked precoder on the true channel, in double precision."""

    precoder: Tensor  # [episode, antenna, user]
    gains: Tensor  # [episode, user, user]: H F
    sinr: Tensor  # [episode, user]


class Trial:
    """`outcome` is the run under the board's settings; `variant` gives others, each computed once."""

    def __init__(self, algorithm: Precoder, truth: Examples, snr_db: float, csi_nmse: float) -> None:
        self._algorithm, self._truth = algorithm, truth
        self._outcomes: dict[float, Outcome] = {}
        self.channel = truth.channel  # [episode, user, antenna]
        self.snr_db, self.csi_nmse = snr_db, csi_nmse
        self.noise: float = 10 ** (-snr_db / 10)
        self.outcome = self.variant(csi_nmse=csi_nmse)

    def random(self, purpose: str) -> Random:
        """Random numbers that are the same for every algorithm and condition."""
        return Random((*self._truth.key, "metric", purpose), self._truth.episodes)

    def variant(self, *, csi_nmse: float) -> Outcome:
        if csi_nmse not in self._outcomes:
            setup = self._truth.setup
            output = self._algorithm.precode(self._truth.with_error(csi_nmse).problem(self.snr_db))
            shape = (len(self.channel), setup.antennas, setup.users)
            precoder = checked_precoder(output, self._algorithm.hardware, shape, setup.rf_chains)
            precoder = precoder.to(self.channel.device)
            gains = self.channel @ precoder
            self._outcomes[csi_nmse] = Outcome(precoder, gains, sinr(gains, self.noise))
        return self._outcomes[csi_nmse]
