import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import beambench
from beambench.registry import Registry
from beambench.templates import metric
from support import QUICK_ARGUMENTS, quick_run

PLUGIN = '''
from dataclasses import dataclass
from typing import Literal

import beambench


@dataclass(frozen=True)
class Mine(beambench.Precoder):
    """A matched filter of my own."""

    style: Literal["bold", "shy"] = "bold"
    powers: tuple[float, ...] = (1.0,)

    def precode(self, problem):
        assert isinstance(self.powers, tuple)
        return beambench.equal_power(problem.channel.mH)


@beambench.hookimpl
def beambench_beamformers():
    return {"mine": Mine}
'''


def install(monkeypatch, package, code, entry="mine"):
    """Lay out an installed package with an entry point."""
    info = Path("site", f"{package}-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[beambench]\n{entry} = {package}\n")
    Path("site", f"{package}.py").write_text(code)
    monkeypatch.syspath_prepend(Path("site").absolute())


def test_a_loose_file_runs_with_literal_and_tuple_settings(command):
    Path("my plugin.py").write_text(PLUGIN)
    arguments = ["plugins=[my plugin.py]", "algo=mine", "algo.style=shy", "algo.powers=[1,2]", *QUICK_ARGUMENTS]
    assert "mine style=shy powers=[1,2] on clustered" in command("run", *arguments).out
    assert "A matched filter of my own" in command("list", "plugins=[my plugin.py]").out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mine"', '"mmse"', "'mmse' is taken"),
        ('"mine"', '"../a|b"', "Rename"),
        ("@dataclass(frozen=True)", "", "@dataclass"),
        ("@beambench.hookimpl", "", "hookimpl"),
        ("beambench_beamformers", "beambench_beamformer", "unknown hook"),
        ("import beambench", "import beambench, absent", "No module named 'absent' (mine.py, line 5)"),
        ("class Mine", "klass Mine", "SyntaxError"),
    ],
)
def test_a_faulty_plugin_file_is_explained(command, old, new, message):
    Path("mine.py").write_text(PLUGIN.replace(old, new))
    run = command("run", "plugins=[mine.py]", "algo=mmse")
    assert run.status == 1
    assert message in run.err


def test_an_installed_plugin_joins_the_built_ins_even_under_their_entry_points_name(monkeypatch):
    install(monkeypatch, "a_stranger", PLUGIN, entry="precoders")
    assert {"mine", "mmse"} <= Registry().algorithms.keys()
    assert (quick_run("mine").values["sum_rate"] == quick_run("mrt").values["sum_rate"]).all()


def test_a_broken_or_usurping_package_harms_no_other(monkeypatch, command):
    install(monkeypatch, "a_broken_one", "raise OverflowError('too much')")
    install(monkeypatch, "a_usurper", PLUGIN.replace('"mine"', '"mmse"'))
    install(monkeypatch, "a_quitter", "raise SystemExit(3)")
    listing = command("list").out
    assert "a_broken_one did not load: OverflowError: too much" in listing
    assert "a_usurper did not load" in listing
    assert "OverflowError: too much" in command("run", "algo=the_broken_ones").err
    assert Registry().algorithms["mmse"].__name__ == "MMSE"


def test_two_plugins_with_one_name_are_both_refused(monkeypatch, command):
    install(monkeypatch, "a_first", PLUGIN)
    install(monkeypatch, "a_second", PLUGIN)
    assert "a_first and a_second both name the algorithm 'mine'" in command("run", "algo=mine").err
    assert "a_second did not load" in command("list").out
    assert command("run", "algo=mrt", *QUICK_ARGUMENTS).status == 0


def test_a_hook_may_name_a_function_whose_defaults_are_settings(command):
    function = "def mine(h, share=1.0):\n    return share * h.conj().T / (abs(h) ** 2).sum() ** 0.5\n"
    Path("mine.py").write_text(PLUGIN.replace('"mine": Mine', '"mine": mine') + function)
    assert (
        "mine share=0.5 on" in command("run", "plugins=[mine.py]", "algo=mine", "algo.share=0.5", *QUICK_ARGUMENTS).out
    )


def test_a_sweep_runs_again_when_a_neighbour_or_a_named_file_changes(command):
    code = (
        PLUGIN.replace("    style:", '    weights: Path = Path("w")\n    style:')
        + "def later():\n    from lab.aide import x\n"
    )
    Path("mine.py").write_text(f"from pathlib import Path{code}")
    Path("lab").mkdir()
    Path("lab/aide.py").write_text("from . import deeper")
    for file in ("lab/deeper.py", "bystander.py", "w"):
        Path(file).write_text("")
    arguments = ["run", "-m", "plugins=[mine.py]", "algo=mine", *QUICK_ARGUMENTS]
    command(*arguments)
    for file, outcome in (("bystander.py", "1 already done"), ("w", "1 ran"), ("lab/deeper.py", "1 ran")):
        Path(file).write_text("# edited")
        assert outcome in command(*arguments).out


def test_a_metric_plugin_leaves_the_other_metrics_and_finished_jobs_alone(command):
    Path("fair.py").write_text(inspect.getsource(metric))
    command("run", "-m", "algo=mrt", *QUICK_ARGUMENTS, "metrics=[sinr]")
    command("run", "plugins=[fair.py]", "algo=mrt", *QUICK_ARGUMENTS, "metrics=[example]")
    assert "1 already done" in command("run", "-m", "algo=mrt", *QUICK_ARGUMENTS, "metrics=[sinr]").out
    command("run", "algo=mrt", *QUICK_ARGUMENTS)
    assert beambench.load()[0].scores.keys() == {"sum_rate", "sinr", "example"}
    Path("fair.py").write_text(inspect.getsource(metric) + "# edited")
    command("run", "plugins=[fair.py]", "algo=mrt", *QUICK_ARGUMENTS)
    assert beambench.load()[0].scores.keys() == {"sum_rate", "sinr"}


def test_another_setting_from_before_an_edit_is_marked(command):
    Path("mine.py").write_text(PLUGIN)
    command("run", "plugins=[mine.py]", "algo=mine", "algo.style=shy", *QUICK_ARGUMENTS)
    Path("mine.py").write_text(PLUGIN + "# edited")
    run = command("run", "plugins=[mine.py]", "algo=mine", *QUICK_ARGUMENTS)
    assert "mine style=shy: made with an earlier version of mine than mine." in run.out


def test_help_and_the_leaderboard_need_no_torch():
    quick_run(out="results")
    script = (
        "import contextlib, sys; from beambench.commands.main import main; assert main(['leaderboard']) == 0\n"
        "with contextlib.suppress(SystemExit): main(['run', '--help'])\n"
        "assert 'torch' not in sys.modules"
    )
    assert (
        "examples:" in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.decode()
    )


def test_a_plain_run_imports_nothing_heavy():
    script = (
        "import sys; from beambench.commands.main import main; assert main(['run', 'algo=mmse']) == 0\n"
        "heavy = {'cvxpy', 'deepmimo', 'matplotlib', 'scipy.stats', 'torch._dynamo'} & set(sys.modules)\n"
        "assert not heavy, heavy"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr.decode() == ""


def test_a_mistyped_command_gets_a_suggestion(command):
    assert "Did you mean 'leaderboard'" in command("leaderbord").err
