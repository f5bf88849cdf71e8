"""A recording keeps its fading, and boards that were scaled otherwise can still be joined."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import beambench
from beambench.jobs.job import Job
from beambench.report import text
from beambench.results import overall
from beambench.results.board import boards
from beambench.results.record import load_folder
from beambench_channels.measured import CTW2019, KULeuven, Techtile
from support import gaussian, quick_run

FILE = {"name": "file", "path": "H.npy", "axes": ["episode", "user", "antenna"]}
ARGUMENTS = ["dataset=file", "dataset.path=H.npy", "dataset.axes=[episode,user,antenna]"]


@pytest.fixture(autouse=True)
def channels(_private_folders):
    """Of very unequal power, and the same bytes on any machine."""
    index = np.arange(200 * 2 * 4).reshape(200, 2, 4)
    values = (index**2 % 17 - 8 + 1j * (index**3 % 13 - 6)) * (1 + index // 4 % 7)
    np.save("H.npy", values)
    return values


def run(task, dataset=FILE):
    return beambench.run("mmse", dataset, task={"snr_db": 10} | task, metrics=[])


def test_saved_rayleigh_channels_give_the_ber_of_rayleigh_fading():
    """The largest eigenvalue of a 2 x 2 channel has the density e^-x (x² - 2x + 2) - 2e^-2x."""

    def errors(x):
        return stats.norm.sf(np.sqrt(10 * x)) * (np.exp(-x) * (x * x - 2 * x + 2) - 2 * np.exp(-2 * x))

    np.save("H.npy", gaussian(40_000, 2, 2).numpy() * 3e-6)
    dataset = FILE | {"axes": ["episode", "user_antenna", "antenna"], "split": [0, 0, 1]}
    result = beambench.run("svd", dataset, task={"name": "link", "streams": 1, "snr_db": 10}, metrics=["ber_qpsk"])
    exact = integrate.quad(errors, 0, 50)[0]
    assert exact == pytest.approx(2.1e-4, rel=0.1)
    assert result.values["ber_qpsk"].mean() == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize("power", [1, 1e-11, 1e-50])
@pytest.mark.parametrize("task", [{}, {"episodes": 1}, {"episodes": 7}])
def test_a_file_has_one_scale_however_many_episodes_are_tested(channels, power, task):
    np.save("H.npy", (channels * power**0.5).astype(np.complex64))
    scaled = channels / np.mean(abs(channels[170:]) ** 2) ** 0.5
    np.testing.assert_allclose(beambench.draw(FILE, task=task), scaled[170:][: task.get("episodes")], rtol=1e-6)
    np.testing.assert_allclose(beambench.draw(FILE, task=task, split="train"), scaled[:140], rtol=1e-6)


@pytest.mark.parametrize("folds", [None, 2])
def test_users_drawn_from_positions_have_one_scale_too(channels, folds):
    np.save("H.npy", channels[:, 0])
    dataset = FILE | {"axes": ["episode", "antenna"]}
    few, usual = (
        Job.without_algorithm({"dataset": dataset, "task": {"episodes": n, "folds": folds}}).evaluator
        for n in (4, None)
    )
    assert few.splits.mean_gain == usual.splits.mean_gain
    assert few.fit_identity == usual.fit_identity


RELEASED = [
    ({"normalize": "user"}, "e41584bb21f976ec", 7.902843),
    ({"normalize": "dataset"}, "db8161ce6a94f634", 6.839051),
    ({"normalize": "dataset", "episodes": 7, "gain_episodes": 7}, "d4e6b9ebe5e3876f", 6.937794),
]


@pytest.mark.parametrize(("task", "board", "rate"), RELEASED)
def test_released_boards_keep_their_ids_and_numbers(task, board, rate):
    result = run(task)
    assert (result.record.header.board, result.values["sum_rate"].mean()) == (board, pytest.approx(rate, rel=1e-5))


def test_the_default_is_the_board_of_normalize_dataset():
    for task in ({}, {"episodes": 7}):
        assert run(task).record.header.board == run(task | {"normalize": "dataset"}).record.header.board
    assert run({"episodes": 7}).record.header.board not in [board for _, board, _ in RELEASED]


@pytest.mark.parametrize("task", [{}, {"episodes": 7}, {"normalize": "none"}, *(task for task, _, _ in RELEASED)])
def test_the_command_to_join_a_board_joins_it(command, task):
    header = run(task).record.header
    if header.task.settings["gain_episodes"] is None:  # as in a released record
        del header.task.settings["gain_episodes"]
    assert command("run", "algo=zf", "metrics=[]", *shlex.split(text.arguments(header))).status == 0
    assert [record.header.board for record in load_folder(Path("results"))[0]] == [header.board]


@pytest.mark.parametrize("scale", [[], ["task.normalize=user"], ["task.episodes=7"]])
def test_an_exports_command_scores_its_answers(command, scale):
    command("export", "p.npz", *ARGUMENTS, *scale)
    problems = np.load("p.npz")
    np.savez("F.npz", F=np.full((7, len(problems["H"]), 4, 2), 0.25), id=problems["id"])
    assert "task.normalize=" in str(problems["command"])
    assert command(*shlex.split(str(problems["command"]))[1:], "metrics=[]").status == 0
    if scale == ["task.normalize=user"]:  # the released default, which its exports do not state
        assert "add task.normalize=user" in command("run", "algo=file", "algo.path=F.npz", *ARGUMENTS).err


def test_a_file_is_ranked_overall_beside_simulated_datasets():
    task = {"users": 2, "antennas": 4, "episodes": 20}
    found = boards(quick_run(dataset=dataset, task=task).record for dataset in (FILE, "rayleigh"))
    [ranked] = overall.rankings(found)
    assert list(ranked.boards) == found


@pytest.mark.parametrize("source", [Techtile(), KULeuven(Path()), CTW2019(Path())])
def test_a_measured_set_keeps_the_fading_of_a_lone_user_and_levels_several(source):
    assert [source.gain_fades(beambench.Sizes(users, 8)) for users in (1, 4)] == [True, False]


def test_tracking_still_scales_each_user():
    np.save("H.npy", gaussian(20, 30, 2, 4).numpy())
    result = beambench.run("mvdr", FILE | {"axes": ["episode", "slot", "user", "antenna"]}, metrics=[])
    assert result.record.header.task.settings["normalize"] == "user"
