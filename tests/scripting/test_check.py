"""Each check fails for an algorithm with that fault, and the built-ins have none."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

import beambench
from beambench.jobs.checks.verdicts import verdicts
from support import algorithms, brief


@dataclass
class Faulty(beambench.Precoder):
    fault: str = ""

    def prepare(self, setup):
        self.snr_db, self.tilt = setup.snr_db[0], torch.zeros(())

    def fit(self, train, validation):
        unseeded = self.fault == "unseeded fit"
        self.tilt = torch.tensor(np.random.default_rng().random()) if unseeded else 1 + torch.rand(())

    def state(self):
        return {"tilt": self.tilt}

    def restore(self, state):
        self.tilt = self.tilt if self.fault == "forgets" else state["tilt"]

    def precode(self, problem):
        h = problem.channel
        match self.fault:
            case "transposed":
                return beambench.equal_power(h.mH).mT
            case "fixed size":
                h = h + torch.zeros(4, 8)
            case "random":
                h = h + torch.randn_like(h)
            case "batch mean":
                h = h + h.mean(0)
            case "squeezes":
                return beambench.equal_power((h + self.tilt).mH).squeeze(0)
            case "nominal snr":
                h = beambench.regularized_inverse(h, 10 ** (-self.snr_db / 10)).mH
            case "bare inverse" if problem.users <= problem.antennas:
                h = torch.linalg.solve(h @ h.mH, h)
        return beambench.equal_power((h + 0.2 * self.tilt).mH)


@dataclass
class Remembers(beambench.Tracker):
    """Keeps the last run's final slot."""

    def update(self, state, slot):
        if state is None:
            self.earlier = getattr(self, "latest", torch.zeros(1, 1))[:1, :1]
        self.latest = (slot.snapshots * slot.pilots.conj()[:, None]).mean(-1)
        return self.latest + self.earlier


def failures(algo):
    return {verdict.rule: verdict.reason for verdict in verdicts({"algo": algo}) if verdict.status == "FAILED"}


@pytest.mark.parametrize(
    ("fault", "rule", "cure"),
    [
        ("transposed", "shapes and constraints", "[batch, antenna, user]"),
        ("fixed size", "other sizes", "UnsupportedError"),
        ("random", "determinism", "problem.random"),
        ("unseeded fit", "determinism", "global generators"),
        ("batch mean", "independence of batch", "for each episode"),
        ("squeezes", "independence of batch", "squeeze"),
        ("nominal snr", "invariance to scale", "problem.noise"),
        ("bare inverse", "hard channels", "diagonal"),
        ("forgets", "saving and loading", "`restore`"),
    ],
)
def test_a_fault_is_found_and_its_cure_is_given(fault, rule, cure):
    assert cure in failures(Faulty(fault))[rule]


def test_a_sound_algorithm_passes_and_a_faulty_one_fails_its_own_test():
    beambench.check(Faulty())
    with pytest.raises(AssertionError, match="FAILED tracking: causality"):
        beambench.check(Remembers())


def test_a_hybrid_must_quantise_or_refuse():
    def phases(h, rf_chains):
        return np.exp(-1j * np.angle(h[:rf_chains].T)) / np.sqrt(h.shape[1]), np.eye(rf_chains, len(h)) / len(h)

    assert "beambench.quantize" in failures(beambench.algorithm(phases, hardware="fully_connected"))["quantised phases"]


def test_the_command_prints_a_line_a_rule_and_takes_sizes(command):
    run = command("check", "algo=zf")
    assert (run.status, run.out.count("precoding: "), run.out.endswith("All passed.\n")) == (0, 9, True)
    run = command("check", "algo=zf", "task.users=9")
    assert (run.status, "cannot null 9 users" in run.out) == (1, True)


@pytest.mark.parametrize("name", algorithms())
def test_every_built_in_passes(name):
    beambench.check(brief(name))
