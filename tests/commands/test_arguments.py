"""Arguments as people type them."""

from pathlib import Path

import pytest

import beambench
from beambench.results.record import load_folder
from support import QUICK_ARGUMENTS


def test_the_single_quotes_that_cmd_exe_passes_on_are_taken_off(command):
    assert command("run", "algo=mmse", *QUICK_ARGUMENTS, "'task.snr_db=[0,7]'", "'out=my results'").status == 0
    [record] = load_folder(Path("my results"))[0]
    assert record.conditions == [{"snr_db": 0}, {"snr_db": 7}]
    assert command("leaderboard", "'my results'", "--no-figures").status == 0
    assert command("export", "'a.npz'", "'task.snr_db=[0,7]'", "task.train_episodes=5").status == 0
    assert Path("a.npz").exists()


@pytest.mark.parametrize(
    ("algo", "setting", "message"),
    [
        ("mmse", "task.subcarriers=4", "task.subcarriers is a setting of task=link, not of precoding."),
        ("svd", "task.users=2", "task.users is a setting of task=precoding and task=tracking, not of link."),
        ("mmse", "task.user=2", "Did you mean 'task.users'?"),
    ],
)
def test_another_tasks_setting_is_named_as_such(command, algo, setting, message):
    assert message in command("run", f"algo={algo}", setting).err


def test_a_command_without_m_does_not_ask_for_it(command):
    refusal = command("check", "algo=mmse", "task.snr_db=0,10").err
    assert ("-m" in refusal, "task.snr_db=[0,10]" in refusal) == (False, True)


def test_a_star_import_gives_the_public_names():
    names = {}
    exec("from beambench import *", names)
    assert names.keys() - {"__builtins__"} == set(beambench.__all__) >= {"run", "Precoder"}
