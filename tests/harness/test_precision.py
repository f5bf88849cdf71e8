"""What a script has asked of torch's float32 changes no score, and is still in force after the run."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import backends

import beambench
from beambench.linalg import phasor
from second_device import second_device
from support import gaussian

cudnn, mkldnn = backends.cudnn, backends.mkldnn
ON_CPU = [mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
ON_GPU = [backends.cuda.matmul, cudnn.conv, cudnn.rnn]
TASK = {"episodes": 64, "train_episodes": 5, "snr_db": 5}
SCRIPTS = [
    "pass",
    "backends.fp32_precision = 'tf32'",
    "backends.fp32_precision = 'bf16'",
    "backends.fp32_precision = 'ieee'",
    "cudnn.fp32_precision = 'tf32'",
    "cudnn.conv.fp32_precision = 'ieee'",
    "backends.cuda.matmul.fp32_precision = 'tf32'",
    "mkldnn.matmul.fp32_precision = mkldnn.conv.fp32_precision = 'bf16'",
    "backends.cuda.matmul.allow_tf32 = cudnn.benchmark = True",
    "cudnn.allow_tf32 = False",
    "torch.set_float32_matmul_precision('medium')",
]


@pytest.fixture(autouse=True)
def _torchs_defaults_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")
    for owner in [backends, cudnn, *ON_CPU, *ON_GPU]:
        owner.fp32_precision = "none"
    cudnn.allow_tf32, cudnn.benchmark = True, False


def older_switches():
    found = []
    for read in (lambda: cudnn.allow_tf32, lambda: backends.cuda.matmul.allow_tf32, torch.get_float32_matmul_precision):
        try:
            found.append(read())
        except RuntimeError:
            found.append("raises")
    return found


def settings():
    precisions = [owner.fp32_precision for owner in [backends, cudnn, mkldnn, *ON_CPU, *ON_GPU]]
    return precisions, older_switches(), cudnn.enabled, cudnn.deterministic, cudnn.benchmark


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_gpu_run_is_exact_and_repeatable_and_leaves_the_settings_as_they_were(script):
    seen = set()

    @dataclass
    class Spy(beambench.Precoder):
        def fit(self, train, validation):
            self.precode(train.problem(0))

        def precode(self, problem):
            reduced = any(operator.fp32_precision in ("tf32", "bf16") for operator in ON_CPU + ON_GPU)
            seen.add((reduced, *older_switches(), cudnn.enabled, cudnn.deterministic, cudnn.benchmark))
            return beambench.equal_power(problem.channel.mH)

    exec(script)
    before = settings()
    with second_device():
        beambench.run(Spy(), task=TASK, metrics=[], device="cuda")
    assert seen == {(False, False, False, "highest", True, True, False)}
    assert settings() == before


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_cpu_run_scores_the_same(script):
    """Only a processor with bfloat16 arithmetic would compute differently."""
    weights = gaussian(64, 8, 3, 3, dtype=torch.float32)

    def convolved(h: torch.Tensor):
        features = torch.nn.functional.conv2d(h.real.mT[..., None], weights, padding=1).flatten(1)
        mixed = features @ gaussian(256, 32, dtype=torch.float32)
        return beambench.equal_power(h.mH * phasor(mixed.view(-1, 8, 4)))

    plain = beambench.run(convolved, task=TASK, metrics=[])
    exec(script)
    before = settings()
    again = beambench.run(convolved, task=TASK, metrics=[])
    np.testing.assert_array_equal(again.values["sum_rate"], plain.values["sum_rate"])
    assert settings() == before


def test_operators_still_follow_the_general_setting_after_a_run():
    backends.fp32_precision = "tf32"
    beambench.run("mrt", task=TASK, metrics=[])
    backends.fp32_precision = "ieee"
    assert {operator.fp32_precision for operator in [*ON_CPU, backends.cuda.matmul]} == {"ieee"}
