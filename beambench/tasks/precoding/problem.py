"""What a precoder is given: y = H F s + n, with unit-power symbols and ‖F‖_F² <= 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from beambench.beamformers import Beamformer, Hybrid
from beambench.errors import BeambenchError
from beambench.linalg import abs2, rate, sinr
from beambench.randomness import Random
from beambench.tasks.hardware import checked_precoder

_MAX_SNR_DB = 250  # single precision holds this, with room to spare


@dataclass(frozen=True)
class Setup:
    """The sizes and conditions of a run."""

    antennas: int
    users: int
    rf_chains: int
    snr_db: tuple[float, ...]
    device: torch.device
    gain_db: float = 0.0  # mean large-scale gain left by task.normalize: users receive snr_db + gain_db
    rows: int = 1  # of the array, whose antennas count row by row


@dataclass(frozen=True)
class Problem:
    """A batch of channel estimates, each scaled with its noise to a mean power of 1 per entry."""

    channel: Tensor  # [batch, user, antenna], complex64
    noise: Tensor  # [batch], float32
    rf_chains: int
    random: Random  # for random starts that do not depend on the batch

    @property
    def users(self) -> int:
        return self.channel.shape[-2]

    @property
    def antennas(self) -> int:
        return self.channel.shape[-1]


@dataclass(frozen=True)
class Examples:
    """Channels to learn from or report on, from which problems can be posed."""

    channel: Tensor  # [episode, user, antenna], complex128, normalised as the task says
    setup: Setup
    key: tuple[str | int, ...]  # seeds the estimation error
    fit_seed: int
    episodes: range
    csi_nmse: float = 0.0  # the board's

    def with_error(self, csi_nmse: Tensor | float) -> "Examples":
        """Ĥ = H + E, with E white and E‖E‖² = csi_nmse·‖H‖². `csi_nmse` is one number or [episode]."""
        if not torch.as_tensor(csi_nmse).any():
            return self
        white = Random((*self.key, "csi"), self.episodes).complex_normal(*self.channel.shape[1:])
        power = abs2(self.channel).mean((-2, -1)) * csi_nmse
        channel = self.channel + power.sqrt()[:, None, None] * white.to(self.channel.device)
        return replace(self, channel=channel, key=(*self.key, "estimate"))

    def problem(self, snr_db: float) -> Problem:
        """These channels as an algorithm meets them. The tensors are copies."""
        power = abs2(self.channel).mean((-2, -1))
        noise = 10 ** (-snr_db / 10) / power
        if noise.log10().abs().max() > _MAX_SNR_DB / 10:
            raise BeambenchError(
                f"At snr_db={snr_db:g} a channel is over {_MAX_SNR_DB} dB from the noise. With task.normalize=none, "
                "task.snr_db is transmit power over noise: set it from a link budget."
            )
        return Problem(
            channel=(self.channel * power.rsqrt()[:, None, None]).to(torch.complex64),
            noise=noise.float(),
            rf_chains=self.setup.rf_chains,
            random=Random(("algorithm", self.fit_seed), self.episodes),
        )

    def achieved(self, precoder: "Precoder", snr_db: float, csi_nmse: float) -> "Outcome":
        """What a precoder achieves on these channels, given estimates with that error."""
        output = precoder.precode(self.with_error(csi_nmse).problem(snr_db))
        shape = (len(self.channel), self.setup.antennas, self.setup.users)
        matrix = checked_precoder(output, precoder.hardware, shape, self.setup.rf_chains).to(self.channel.device)
        gains = self.channel @ matrix
        return Outcome(matrix, gains, sinr(gains, 10 ** (-snr_db / 10)))

    def loss(self, precoder: "Precoder") -> float:
        """Minus the mean sum rate over the board's conditions."""
        sinrs = [self.achieved(precoder, snr_db, self.csi_nmse).sinr for snr_db in self.setup.snr_db]
        return -float(rate(torch.stack(sinrs)).sum(-1).mean())


@dataclass(frozen=True)
class Outcome:
    """A checked precoder on the true channel, in double precision."""

    precoder: Tensor  # [episode, antenna, user]
    gains: Tensor  # [episode, user, user]: H F
    sinr: Tensor  # [episode, user]


class Precoder(Beamformer, ABC):
    """An algorithm for the multi-user MISO downlink. Only `precode` is required."""

    tasks = ("precoding",)

    @abstractmethod
    def precode(self, problem: Problem) -> Tensor | Hybrid:
        """F as [batch, antenna, user], or its two stages if the hardware is hybrid."""
