"""DL-HBF: a CNN predicts which DFT beams an exhaustive search would choose."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

import beambench
from beambench_precoders.codebook import Codebook, beam_choices, best_choice, check_codebook
from beambench_precoders.pieces import pieces

Inputs = Literal["angle_real_imag", "abs_real_imag", "abs_angle", "real_imag"]

_BATCH = 256  # at inference: larger ones leave the CPU's cache
_PATIENCE = 10  # epochs
_WIDE_LAYER_BYTES, _MAP_BYTES = 128 * 128 * 4, 2700  # for each entry of the channel; the maps also for each example


def canonical(channel: Tensor) -> Tensor:
    """The same for any order and phases of the users, neither of which changes the best beams.

    Each user's first antenna gets phase 0, and users are sorted by their direction: [batch, user, antenna].
    """
    phase = channel.angle()
    turned = torch.polar(channel.abs(), phase - phase[..., :1])
    direction = (channel[..., 1:] * channel[..., :-1].conj()).sum(-1).angle()
    return turned.take_along_dim(direction.argsort(stable=True)[..., None], -2)


class BeamClassifier(nn.Module):
    """The paper's network: channels [batch, user, antenna] -> logits [batch, class]."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        users: int,
        antennas: int,
        classes: int,
        dropout: float = 0.3,
        inputs: Inputs = "angle_real_imag",
    ) -> None:
        super().__init__()
        self.parts: list[Callable[[Tensor], Tensor]] = [getattr(torch, part) for part in inputs.split("_")]
        self.register_buffer("mean", torch.zeros(users, antennas, len(self.parts)))
        self.register_buffer("deviation", torch.ones(users, antennas, len(self.parts)))
        self.convolutions = nn.Sequential()
        for before, after in ((len(self.parts), 32), (32, 64), (64, 128)):
            self.convolutions.append(nn.Conv2d(before, after, 3, padding=1))
            self.convolutions.append(nn.BatchNorm2d(after, eps=1e-3, momentum=0.01))  # 0.99 in Keras's sense
            self.convolutions.append(nn.ReLU(inplace=True))
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = nn.Sequential(
            nn.Linear(128 * users * antennas, 128),
            nn.ReLU(inplace=True),
            nn.Dropout(dropout),
            nn.Linear(128, classes),
        )

    def features(self, channel: Tensor) -> Tensor:
        """[batch, user, antenna, part]"""
        return torch.stack([part(channel) for part in self.parts], -1)

    def standardise(self, channel: Tensor) -> None:
        """Take each element's z-score statistics from the training channels."""
        self.deviation, self.mean = torch.std_mean(self.features(channel), dim=0, correction=0)

    def forward(self, channel: Tensor) -> Tensor:
        image = (self.features(channel) - self.mean) / (self.deviation + 1e-6)
        maps = self.convolutions(image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        logits: Tensor = self.head(maps.flatten(1))
        return logits


def classification_scores(labels: Tensor, predicted: Tensor) -> dict[str, float]:
    """In per cent. The macro averages run over the classes that occur or are predicted."""
    classes = int(torch.maximum(labels, predicted).max()) + 1
    hits, actual, called = (x.bincount(minlength=classes) for x in (labels[labels == predicted], labels, predicted))
    seen = actual + called > 0
    shares = {
        "accuracy (%)": labels == predicted,
        "macro precision (%)": (hits / called.clamp_min(1))[seen],
        "macro recall (%)": (hits / actual.clamp_min(1))[seen],
        "macro F1 (%)": (2 * hits / (actual + called))[seen],
    }
    return {name: 100 * float(values.double().mean()) for name, values in shares.items()}


def label_entropy(labels: Tensor) -> dict[str, float]:
    """And half its 95 % interval, to first order. 0 bits is a single class."""
    surprise = (len(labels) / labels.bincount()[labels].double()).log2()
    spread, entropy = map(float, torch.std_mean(surprise, correction=0))
    return {"label entropy (bits)": entropy, "± label entropy (bits)": 1.96 * spread / len(labels) ** 0.5}


@dataclass
class DLHBF(beambench.Precoder):
    """A CNN that predicts dft_exhaustive's choice of beams, with the MMSE baseband."""

    hardware = "fully_connected"

    epochs: PositiveInt = 50
    batch_size: PositiveInt = 128
    optimizer: Literal["adam", "rmsprop", "sgdm"] = "adam"
    learning_rate: PositiveFloat = 1e-4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    inputs: Inputs = "angle_real_imag"
    label_snr_db: Annotated[float, Field(ge=-100, le=240)] = 10.0  # as received: the network has no SNR input
    noisy_share: Annotated[float, Field(ge=0, le=1)] = 0.5  # of the training inputs; labels are always clean
    noisy_nmse: NonNegativeFloat = 0.1
    best_effort: bool = False  # beyond the paper: sorts the users, removes their phases and keeps the best epoch

    def prepare(self, setup: beambench.Setup) -> None:
        check_codebook(setup)
        copies = 4 + 2 * self.best_effort  # of the wide layer: weights, gradients, Adam's moments, and checkpoints
        beambench.require_memory(
            setup.users * setup.antennas * (copies * _WIDE_LAYER_BYTES + _MAP_BYTES * self.batch_size),
            f"dl_hbf's network for {setup.users} users and {setup.antennas} antennas",
            "Lower task.antennas, task.users or algo.batch_size.",
        )
        self.snr_db = self.label_snr_db - setup.gain_db
        self.codebook = Codebook.of(setup)
        self.choices = beam_choices(setup.antennas, setup.rf_chains).to(setup.device)
        self.network = BeamClassifier(setup.users, setup.antennas, len(self.choices), self.dropout, self.inputs)
        self.network.to(setup.device).eval()

    def fit(self, train: beambench.Examples, validation: beambench.Examples) -> dict[str, list[float]]:
        inputs, labels = self._posed(train, torch.rand(len(train.channel)) < self.noisy_share)
        self.network.standardise(inputs)
        self.majority = labels.bincount().argmax()
        optimizers: dict[str, Callable[..., torch.optim.Optimizer]] = {
            "adam": partial(torch.optim.Adam, fused=True),
            "rmsprop": partial(torch.optim.RMSprop, alpha=0.9),
            "sgdm": partial(torch.optim.SGD, momentum=0.9),
        }
        return beambench.train(
            self.network,
            lambda channel, label: nn.functional.cross_entropy(self.network(channel), label),
            optimizers[self.optimizer](self.network.parameters(), lr=self.learning_rate),
            (inputs, labels),
            self._posed(validation, torch.zeros(len(validation.channel))),
            epochs=self.epochs,
            batch_size=self.batch_size,
            patience=_PATIENCE if self.best_effort else None,
        )

    def state(self) -> dict[str, Tensor]:
        return {**self.network.state_dict(), "majority": self.majority}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.majority = state.pop("majority")
        self.network.load_state_dict(state)

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        return self.codebook.steer(problem.channel, problem.noise, self.choices[self._predict(problem)])

    def report(self, examples: beambench.Examples) -> dict[str, float]:
        """Always beside a constant, the commonest training class: with few classes that scores well too."""
        problem, labels = self._labelled(examples)
        predicted, constant = self._predict(problem), self.majority.expand_as(labels)

        def mean_rate(classes: Tensor) -> float:
            analog, baseband = self.codebook.steer(problem.channel, problem.noise, self.choices[classes])
            return float(beambench.rate(beambench.sinr(problem.channel @ analog @ baseband, problem.noise)).mean())

        return classification_scores(labels, predicted) | {
            **label_entropy(labels),
            "accuracy of the majority class (%)": classification_scores(labels, constant)["accuracy (%)"],
            "share of the exhaustive rate (%)": 100 * mean_rate(predicted) / mean_rate(labels),
            "share for the majority class (%)": 100 * mean_rate(constant) / mean_rate(labels),
        }

    def _labelled(self, examples: beambench.Examples) -> tuple[beambench.Problem, Tensor]:
        problem = examples.problem(self.snr_db)
        return problem, best_choice(problem.channel, problem.noise, self.choices, self.codebook)

    def _posed(self, examples: beambench.Examples, noisy: Tensor) -> tuple[Tensor, Tensor]:
        """The network's inputs and their labels. Those episodes [episode] get an error that are `noisy`."""
        inputs, labels, parts = [], [], list(pieces(examples))
        errors = (self.noisy_nmse * noisy).to(examples.channel.device).split([len(part.channel) for part in parts])
        for part, nmse in zip(parts, errors, strict=True):
            inputs.append(self._input(part.with_error(nmse).problem(self.snr_db)))
            labels.append(self._labelled(part)[1])
        return torch.cat(inputs), torch.cat(labels)

    def _input(self, problem: beambench.Problem) -> Tensor:
        return canonical(problem.channel) if self.best_effort else problem.channel

    def _predict(self, problem: beambench.Problem) -> Tensor:
        return torch.cat([self.network(part).argmax(-1) for part in self._input(problem).split(_BATCH)])
