"""A network that scores each DFT beam. It has no class for a choice of beams, and needs no exhaustive search."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

import beambench
from beambench.algorithms import require_memory
from beambench.linalg import abs2
from beambench_precoders.codebook import Codebook, pairs_at_once
from beambench_precoders.pieces import pieces

MAX_RF_CHAINS = 64

_FEATURES = 8
_SHORTLIST = 4  # beams scored for each RF chain
_SAMPLES = 12  # choices tried on a training channel
_TEMPERATURE = 0.005  # a choice with this share of the rate less counts e times less
_TINY = 1e-30


def features(beamspace: Tensor, noise: Tensor, gate: Tensor) -> Tensor:
    """What each beam is worth to each user under MMSE, while the share `gate` of each beam is switched on.

    [batch, user, beam], complex128; [batch]; [batch, beam] -> [batch, user, beam, feature], float32
    """
    gate, loading = gate[:, None].double().clamp_min(_TINY), beamspace.shape[1] * noise.double()
    weights = beambench.regularized_inverse(beamspace * gate.sqrt(), loading).mT * gate.rsqrt()
    energy, spent, delivered = abs2(beamspace), abs2(weights), (beamspace * weights).real
    mse, loading = (1 - (gate * delivered).sum(-1, keepdim=True)).clamp_min(1e-12), loading[:, None, None]

    def over(part: Tensor, whole: Tensor) -> Tensor:
        return part / whole.sum(-1, keepdim=True).clamp_min(_TINY)

    ratios = over(energy, gate * energy), over(spent, gate * spent), delivered, spent * loading / mse
    levels = over(energy, energy).sqrt(), (energy / loading).log1p() / 3, -mse.log() / 3, gate
    parts = [(3 * ratio.float()).asinh() for ratio in ratios] + [level.float() for level in levels]
    return torch.stack(torch.broadcast_tensors(*parts), -1)


class _Round(nn.Module):
    """Each pair of a user and a beam sees itself, its beam's mean and its user's mean: no order matters."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed, self.pair = nn.Linear(_FEATURES, width), nn.Linear(width, width)
        self.beam, self.user = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1, bias=False))

    def forward(self, state: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, user, beam, width], [batch, user, beam, feature] -> the next state, scores [batch, beam]"""
        x = state + self.embed(seen)
        x = x + (self.pair(x) + self.beam(x.mean(1, keepdim=True)) + self.user(x.mean(2, keepdim=True))).relu()
        return x, 3 * self.head(x.mean(1))[..., 0]


class ScoringNetwork(nn.Module):
    """Scores beams in rounds. Each round sees how MMSE fares on the beams that the one before favoured."""

    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.rounds = nn.ModuleList(_Round(width) for _ in range(rounds))

    def forward(self, beamspace: Tensor, noise: Tensor, rf_chains: int) -> Tensor:
        """[batch, user, beam], [batch] -> [round, batch, beam]. Beams off the shortlist score -inf."""
        listed = shortlist(beamspace, min(_SHORTLIST * rf_chains, beamspace.shape[-1]))
        short = beamspace.take_along_dim(listed[:, None], 2)
        state, gate, scores = noise.new_zeros(()), noise.new_ones(listed.shape), []
        for one_round in self.rounds:
            state, score = one_round(state, features(short, noise, gate))
            scores.append(score.new_full(beamspace[:, 0].shape, -math.inf).scatter(1, listed, score))
            last_in_and_first_out = score.topk(min(rf_chains + 1, score.shape[1])).values[:, -2:]
            gate = (score - last_in_and_first_out.mean(1, keepdim=True)).detach().sigmoid()
        return torch.stack(scores)


def shortlist(beamspace: Tensor, count: int) -> Tensor:
    """The beams with the most energy, each user counting alike: [batch, user, beam] -> [batch, count], long."""
    energy = abs2(beamspace)
    return (energy / energy.sum(-1, keepdim=True).clamp_min(_TINY)).sum(1).topk(count).indices


def ranking_loss(scores: Tensor, choices: Tensor, rates: Tensor) -> Tensor:
    """Cross-entropy that gives the choices with the highest rates the highest total scores.

    [round, batch, beam], [batch, choice, rf_chain] long, [batch, choice] -> the mean over rounds and the batch
    """
    totals = scores[:, :, None].take_along_dim(choices[None], -1).sum(-1)
    wanted = (rates / (_TEMPERATURE * rates.amax(1, keepdim=True).clamp_min(_TINY))).softmax(1)
    return -(wanted.to(totals.dtype) * totals.log_softmax(-1)).sum(-1).mean()


def sampled_choices(scores: Tensor, rf_chains: int) -> Tensor:
    """The top beams, then draws by the Gumbel trick: [batch, beam] -> [batch, choice, rf_chain]."""
    gumbel = -torch.empty(len(scores), _SAMPLES, scores.shape[1]).exponential_().clamp_min(_TINY).log()
    gumbel[:, 0] = 0
    return (scores[:, None] + gumbel.to(scores.device)).topk(rf_chains).indices


def likeliest_choices(scores: Tensor, rf_chains: int, count: int) -> Tensor:
    """The top beams, then the single swaps that give up least score: [batch, beam] -> [batch, choice, rf_chain]."""
    values, order = scores.sort(descending=True)
    gaps = (values[:, rf_chains:, None] - values[:, None, :rf_chains]).flatten(1)
    swaps = gaps.topk(min(count - 1, gaps.shape[1])).indices
    top = order[:, None, :rf_chains]
    entering = order.gather(1, rf_chains + swaps // rf_chains)
    swapped = top.repeat(1, swaps.shape[1], 1).scatter(2, swaps[..., None] % rf_chains, entering[..., None])
    return torch.cat([top, swapped], 1)


def _training_inputs(examples: beambench.Examples) -> tuple[Tensor, Tensor]:
    """The channel estimates and their noise powers. Of the run's n SNRs, episode i gets number i mod n."""
    snr_db = examples.setup.snr_db
    problems = [piece.with_error(piece.csi_nmse).problem(snr_db[0]) for piece in pieces(examples)]
    channel, noise = torch.cat([each.channel for each in problems]), torch.cat([each.noise for each in problems])
    levels = noise.new_tensor([10 ** ((snr_db[0] - each) / 10) for each in snr_db])
    return channel, noise * levels[torch.arange(len(noise)) % len(levels)]


@dataclass
class BeamScorer(beambench.Precoder):
    """A small equivariant network that picks DFT beams, with the MMSE baseband."""

    hardware = "fully_connected"

    candidates: Annotated[int, Field(ge=1, le=64)] = 1  # choices whose rates are compared; 1 is the network alone
    width: Annotated[int, Field(ge=1, le=256)] = 24
    rounds: Annotated[int, Field(ge=1, le=16)] = 3
    epochs: PositiveInt = 6
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 6e-3  # at the start: it falls to 0 along a cosine

    def prepare(self, setup: beambench.Setup) -> None:
        if setup.rf_chains > MAX_RF_CHAINS:
            raise beambench.UnsupportedError(
                f"{setup.rf_chains} RF chains are past beam_scorer's limit of {MAX_RF_CHAINS}. "
                "Lower task.rf_chains and task.users, or use dft_strongest."
            )
        self.codebook = Codebook.of(setup)
        self.network = ScoringNetwork(self.width, self.rounds).to(setup.device).eval()

    def fit(self, train: beambench.Examples, validation: beambench.Examples) -> dict[str, list[float]]:
        """There are no labels: it samples choices from its own scores, and learns to rank them by their rates.

        Ranking gets harder as the samples get better, so the curves show minus the rate of its first choice instead.
        """
        setup = train.setup
        self._check_memory(train, validation)

        def loss(channel: Tensor, noise: Tensor) -> Tensor:
            beamspace = self.codebook.beamspace(channel)
            scores = self.network(beamspace, noise, setup.rf_chains)
            choices = sampled_choices(scores[-1], setup.rf_chains)
            rates = self.codebook.rates(beamspace, noise, choices)
            ranking = ranking_loss(scores, choices, rates)
            # This has the gradient of the ranking loss, and the value of minus the rate.
            return ranking - ranking.detach() - rates[:, 0].mean().float() / math.log(2)

        optimizer = torch.optim.Adam(self.network.parameters(), self.learning_rate, fused=True)
        steps = self.epochs * math.ceil(len(train.channel) / self.batch_size)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        optimizer.register_step_post_hook(lambda *_: schedule.step())
        data = _training_inputs(train), _training_inputs(validation)
        return beambench.train(self.network, loss, optimizer, *data, epochs=self.epochs, batch_size=self.batch_size)

    def _check_memory(self, train: beambench.Examples, validation: beambench.Examples) -> None:
        """A training step keeps two activations a round for each pair of a user and a listed beam."""
        setup, batch = train.setup, min(self.batch_size, len(train.channel))
        pairs = batch * setup.users * min(_SHORTLIST * setup.rf_chains, setup.antennas)
        step = 4 * pairs * (self.width * (2 * self.rounds + 3) + _FEATURES * (self.rounds + 5))
        copies = 1.5 if train.later is train.channel else 2.5  # the training inputs are in single precision
        size = step + copies * (train.channel.nbytes + validation.channel.nbytes)
        require_memory(size, "Training", "Lower algo.batch_size, algo.width, algo.rounds or task.train_episodes.")

    def state(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def restore(self, state: dict[str, Tensor]) -> None:
        self.network.load_state_dict(state)

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        channel, noise, rf_chains = problem.channel, problem.noise, problem.rf_chains
        size = math.ceil(pairs_at_once(channel, rf_chains) / max(self.candidates, _SAMPLES))
        parts = zip(channel.split(size), noise.split(size), strict=True)
        return self.codebook.steer(channel, noise, torch.cat([self._choose(*part, rf_chains) for part in parts]))

    def _choose(self, channel: Tensor, noise: Tensor, rf_chains: int) -> Tensor:
        beamspace = self.codebook.beamspace(channel)
        choices = likeliest_choices(self.network(beamspace, noise, rf_chains)[-1], rf_chains, self.candidates)
        if choices.shape[1] > 1:
            best = self.codebook.rates(beamspace, noise, choices).argmax(1)
            choices = choices.take_along_dim(best[:, None, None], 1)
        return choices[:, 0]
