"""What a precoder is given: y = H F s + n, with unit-power symbols and ‖F‖_F² <= 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from beambench.beamformers import Beamformer, Hybrid
from beambench.errors import BeambenchError
from beambench.linalg import abs2
from beambench.randomness import Random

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


class Precoder(Beamformer, ABC):
    """An algorithm for the multi-user MISO downlink. Only `precode` is required."""

    tasks = ("precoding",)

    @abstractmethod
    def precode(self, problem: Problem) -> Tensor | Hybrid:
        """F as [batch, antenna, user], or its two stages if the hardware is hybrid."""
