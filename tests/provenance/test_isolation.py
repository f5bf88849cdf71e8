"""A plugin harms no other plugin, no later job and not its caller."""

import inspect
import os
from pathlib import Path

import numpy as np
import pytest
import torch

import beambench
from beambench import isolation
from beambench.registry import Registry
from beambench.templates import metric
from golden_cases import TASKS, Matched
from support import QUICK_ARGUMENTS, brief, quick_run

PLUGIN = """
import importlib, os, sys
from dataclasses import dataclass
from pathlib import Path

import torch

import beambench
{on_import}

@dataclass
class Mine(beambench.Precoder):
    def precode(self, problem):
        share = 1.0
        {in_a_call}
        return share**0.5 * beambench.equal_power(problem.channel.mH)


@beambench.hookimpl
def beambench_beamformers():
    return {{"{name}": Mine}}
"""


def save(name, on_import="", in_a_call=""):
    Path(name).mkdir(exist_ok=True)
    Path(name, f"{name}.py").write_text(PLUGIN.format(name=name, on_import=on_import, in_a_call=in_a_call))
    return f"{name}/{name}.py"


def power(algo, plugins, metrics=()):
    return quick_run(algo, plugins=plugins, metrics=["power", *metrics]).values["power"].mean()


@pytest.mark.parametrize(
    ("file", "on_import", "in_a_call"),
    [
        ("utils.py", "import utils", "share = utils.SHARE"),
        ("utils.py", "", "from utils import SHARE as share"),
        ("utils.py", "", "share = importlib.import_module('utils').SHARE"),
        ("kit/utils.py", "", "from kit.utils import SHARE as share"),
        ("lib/utils.py", "sys.path.insert(0, str(Path(__file__).parent / 'lib')); import utils", "share = utils.SHARE"),
    ],
)
def test_each_plugin_gets_its_own_neighbour_of_a_shared_name(file, on_import, in_a_call):
    plugins = [save(name, on_import, in_a_call) for name in "ab"]
    for name, share in (("a", 0.25), ("b", 0.5)):
        Path(name, file).parent.mkdir(exist_ok=True)
        Path(name, file).write_text(f"SHARE = {share}")
    assert [power(name, plugins) for name in "abab"] == pytest.approx([0.25, 0.5] * 2)
    assert power("a", plugins[:1]) == pytest.approx(0.25)


def test_so_do_an_algorithm_and_a_metric_in_one_run_and_the_caller(monkeypatch):
    plugins = [save("a", "", "from utils import SHARE as share"), "b/fair.py"]
    code = inspect.getsource(metric).replace(
        "        return rates", "        import utils\n        return utils.SHARE + 0 * rates"
    )
    for name, share in (("a", 0.25), ("b", 0.5), ("caller", 1)):
        Path(name).mkdir(exist_ok=True)
        Path(name, "utils.py").write_text(f"SHARE = {share}")
    Path("b/fair.py").write_text(code)
    monkeypatch.syspath_prepend(Path("caller").absolute())
    monkeypatch.delitem(os.sys.modules, "utils", raising=False)
    own = __import__("utils")
    values = quick_run("a", plugins=plugins, metrics=["power", "example"]).values
    assert (values["power"].mean(), values["example"].mean()) == pytest.approx((0.25, 0.5))
    assert __import__("utils") is own


def test_a_neighbour_shadows_no_installed_module():
    plugin = save("a", "import colorsys, tabulate; colorsys.rgb_to_hsv, tabulate.tabulate")
    for name in ("colorsys", "tabulate"):
        Path("a", f"{name}.py").touch()
    assert power("a", [plugin]) == pytest.approx(1)


def test_a_plugin_that_failed_to_load_loads_once_its_neighbour_is_mended():
    plugin = save("a", "import utils; SHARE = utils.SHARE", "share = SHARE")
    Path("a/utils.py").write_text("SHORE = 0.5")
    with pytest.raises(beambench.BeambenchError, match="no attribute 'SHARE'"):
        power("a", [plugin])
    Path("a/utils.py").write_text("SHARE = 0.5")
    assert power("a", [plugin]) == pytest.approx(0.5)


CHANGES = (
    "os.chdir(Path(__file__).parent); os.environ['LEFT_BEHIND'] = '1'; torch.set_default_dtype(torch.float64); "
    "torch.set_grad_enabled(False); torch.set_num_threads(3); torch.use_deterministic_algorithms(True)"
)


@pytest.mark.parametrize("when", ["on_import", "in_a_call"])
def test_what_a_plugin_sets_reaches_no_record_no_later_job_and_not_the_caller(command, when):
    np.save("H.npy", np.random.default_rng(0).normal(size=(400, 4, 8, 2)) @ [1, 1j])
    board = ["dataset=file", "dataset.path=H.npy", "dataset.axes=[episode,user,antenna]", *QUICK_ARGUMENTS[:-1]]
    command("run", "-m", "algo=mrt,beam_scorer", *board, "out=alone")
    before = isolation.current()
    run = command("run", "-m", f"plugins=[{save('a', **{when: CHANGES})}]", "algo=a,mrt,beam_scorer", *board, "--force")
    assert (run.status, isolation.current()) == (0, before), run.err
    alone, after = ({r.header.algo.name: r.scores for r in beambench.load(folder)} for folder in ("alone", "results"))
    assert after.pop("a")["sum_rate"] == alone["mrt"]["sum_rate"]
    assert after == alone
    assert os.listdir("a") == ["a.py"]  # noqa: PTH208


def test_what_it_sets_on_import_holds_in_its_own_calls():
    check = "assert torch.zeros(1).dtype == torch.float64 and Path('a.py').exists() and os.environ['LEFT_BEHIND']"
    assert power("a", [save("a", CHANGES, check)], ["robustness"]) == pytest.approx(1)


@pytest.mark.parametrize("task", TASKS)
def test_no_task_or_metric_depends_on_the_default_dtype(task):
    class InDouble(Matched):
        def prepare(self, setup):
            torch.set_default_dtype(torch.float64)

        def weights(self, state):
            return super().weights(tuple(part.cdouble() for part in state))

    sizes = {"name": task, "delay": 1} | TASKS[task]
    usual, double = (beambench.run(algo(), task=sizes).values for algo in (Matched, InDouble))
    for name, values in usual.items():
        np.testing.assert_allclose(double[name], values, rtol=1e-3, atol=1e-5, err_msg=name)


def test_a_callers_own_settings_do_not_reach_a_built_in():
    usual = quick_run(brief("beam_scorer")).values["sum_rate"]
    with isolation.contained({"dtype": torch.float64, "gradients": False}):
        np.testing.assert_array_equal(quick_run(brief("beam_scorer"), force=True).values["sum_rate"], usual)


@pytest.mark.parametrize("when", ["on_import", "in_a_call"])
@pytest.mark.parametrize("name", ["run", "check"])
def test_an_exit_is_a_failure(command, name, when):
    run = command(name, f"plugins=[{save('a', **{when: 'sys.exit()'})}]", "algo=a")
    assert (run.status, "called sys.exit(None) (a.py, line" in run.out + run.err) == (1, True)


def test_a_metric_that_changes_its_input_changes_no_other_metric():
    spoil = "trial.channel.zero_(); trial.variant(csi_nmse=0.1).sinr.zero_(); trial.outcome.gains.zero_()"
    code = inspect.getsource(metric).replace("        return rates", f"        {spoil}\n        return rates")
    Path("mine.py").write_text(code)
    scores = [name for name, cls in Registry().metrics.items() if issubclass(cls, beambench.Metric)]
    usual, after = (quick_run(metrics=None, plugins=plugins).values for plugins in ([], ["mine.py"]))
    assert all(np.array_equal(after[name], usual[name]) for name in usual.keys() & set(scores))


@pytest.mark.parametrize("task", TASKS)
def test_nor_does_any_built_in_metric(task):
    sizes = {"name": task} | TASKS[task]
    together = beambench.run(Matched(), task=sizes).values
    for name, values in together.items():
        np.testing.assert_array_equal(beambench.run(Matched(), task=sizes, metrics=[name]).values[name], values)
