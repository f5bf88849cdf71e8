"""A task from outside gets all that the built-in ones have."""

import csv
import inspect
import io
import math
from pathlib import Path

import numpy as np
import pytest

import beambench
from beambench.plugins.templates import task as template

PLUGINS = "plugins=[surface.py]"
SMALL = ["task.episodes=50", "task.train_episodes=20"]
EXTRAS = """

@dataclass
class Tuned(beambench.tasks.Solver):
    tasks = ("example",)

    share: float = beambench.tunable(0.5, [0.25, 1.0])

    def solve(self, problem):
        return self.share * problem.channel.sgn().conj()


@dataclass
class Outage(beambench.Metric):
    reads, better = (Reception,), "lower"

    threshold_db: float = 10.0

    def measure(self, trial):
        return (10 * trial.outcome.snr.log10() < self.threshold_db).double()
"""


def save(old="", new=""):
    code = inspect.getsource(template).replace(old, new)
    code = code.replace('"example_rate": Rate', '"example_rate": Rate, "outage": Outage')
    Path("surface.py").write_text(code.replace('{"example_aligned"', '{"tuned": Tuned, "example_aligned"') + EXTRAS)


def run(algo="example_aligned", dataset="rayleigh", **options):
    return beambench.run(algo, dataset, plugins=["surface.py"], **options)


@pytest.mark.parametrize(("bits", "share"), [(0, 1), (1, 4 / math.pi**2), (2, 8 / math.pi**2)])
def test_the_templates_mean_snr_is_the_closed_form(bits, share):
    """Phase errors that are uniform over a step shrink each path's mean by sinc(step / 2)."""
    save()
    result = run({"name": "example_aligned", "bits": bits}, task={"antennas": 16, "snr_db": 0, "episodes": 4000})
    snr = 2 ** result.values["example_rate"].astype(float) - 1
    assert snr.mean() == pytest.approx(16 + 16 * 15 * share * math.pi**2 / 16, rel=0.03)


def test_it_gets_sweeps_intervals_costs_csv_pages_and_checks(command):
    save()
    arguments = ["run", "-m", PLUGINS, "algo=example_aligned,tuned", "dataset=clustered,uma", *SMALL]
    assert "4 ran" in command(*arguments).out
    assert "4 already done" in command(*arguments).out
    rows = list(csv.DictReader(io.StringIO(command("leaderboard", "--format", "csv").out)))
    assert {"example_rate", "outage", "latency", "flops"} <= {row["metric"] for row in rows}
    assert all(float(row["ci95"]) > 0 for row in rows if row["metric"] == "example_rate")
    assert command("leaderboard", "--no-figures").status == 0
    assert "Example, 32 antennas" in Path("results/README.md").read_text("utf-8")
    assert "All passed" in command("check", PLUGINS, "algo=tuned").out
    assert "cannot be exported" in command("export", "p.npz", PLUGINS, "task=example").err
    assert "does not serve the task 'example'" in command("run", PLUGINS, "algo=mmse", "task=example").err


def test_it_gets_tuning_delay_csi_error_and_folds():
    save()
    task = {"episodes": 40, "train_episodes": 20, "snr_db": 0}
    tuned = run("tuned", task=task, metrics=[])
    assert tuned.record.tuned == {"share": 1}
    for harder in ({"csi_nmse": 1}, {"delay": 20, "speed_kmh": 500, "folds": 2}):
        assert (
            run("tuned", task=task | harder).values["example_rate"].mean() < tuned.values["example_rate"].mean() - 0.3
        )


def test_a_function_serves_it_and_its_constraint_is_checked():
    save()
    with pytest.raises(beambench.BeambenchError, match="cannot amplify"):
        run(lambda h: 2 * np.ones_like(h), task="example")


def test_an_edit_makes_another_board_unless_it_declares_a_version():
    def board(declared, comment):
        save("    headline, outcome", f"    {declared}  # {comment}\n    headline, outcome")
        return run(task={"episodes": 2}, metrics=[]).record.header.board

    assert board("", "a") != board("", "b")
    assert board("version = 1", "a") == board("version = 1", "b") != board("version = 2", "b")


def test_a_metrics_settings_make_a_column_each():
    save()
    for threshold in (-100, 100):
        run(task={"episodes": 5}, metrics=[], metric={"outage": {"threshold_db": threshold}}, out="results")
    means = {row["metric"]: row["mean"] for row in beambench.rows(beambench.load())}
    assert (means["outage threshold_db=-100"], means["outage threshold_db=100"]) == (0, 1)
    with pytest.raises(beambench.BeambenchError, match=r"Did you mean .metric\.outage\.threshold_db"):
        run(metric={"outage": {"threshold": 3}})


def test_a_function_gets_the_tasks_own_settings_filled_in_and_may_answer_in_real_numbers():
    save("    def sizes(", "    users: int | None = None\n\n    def sizes(")
    code = Path("surface.py").read_text()
    Path("surface.py").write_text(code.replace('"reflection", batch', '"reflection", real=True, batch'))
    assert run(lambda h, users: np.sign(h.real) * (users == 2), task="example").values["example_rate"].min() > 0
    with pytest.raises(beambench.BeambenchError, match="Return real numbers"):
        run()


def test_a_headline_must_say_which_way_is_better():
    save('"higher"', "None")
    with pytest.raises(beambench.BeambenchError, match="Set its `better`"):
        run()


def test_a_ratio_may_be_the_headline(command):
    save("beambench.rate(trial.outcome.snr)", "beambench.Ratio(trial.outcome.snr, 1 + trial.outcome.snr)")
    assert "Ratio" in Path("surface.py").read_text()
    assert command("check", PLUGINS, "algo=example_aligned").status == 0


def test_subcarriers_on_rays_need_a_spacing():
    save("users=2,", "users=2, subcarriers=4,")
    with pytest.raises(beambench.BeambenchError, match="spacing_hz"):
        run(dataset="clustered")


def test_a_setting_of_its_own_stays_unset_whatever_it_is_called():
    save("    def sizes(", "    rows: int | None = None\n    slots: int | None = None\n\n    def sizes(")
    seen = set()
    run(lambda h, rows, slots: seen.add((rows, slots)) or np.ones_like(h), task={"name": "example", "episodes": 5})
    assert seen == {(None, None)}


def test_a_function_may_answer_with_one_number():
    save('checked(answer, "reflection"', 'checked(answer[:, None].expand_as(channel), "reflection"')
    result = run(lambda h: np.float64(0), task={"name": "example", "episodes": 5})
    assert not result.values["example_rate"].any()
