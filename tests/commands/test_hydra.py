"""What Hydra's users expect of the command line."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl

from beambench.cli.planning import job_configs
from beambench.jobs.job import Job
from beambench.results.record import load_folder
from beambench.results.row import Row
from support import QUICK_ARGUMENTS

GLOBAL = "# @package _global_\n"
PLUGIN = """
from dataclasses import dataclass
import beambench

@dataclass
class Mine(beambench.Precoder):
    beams: int = 1
    note: str = "${"

    def precode(self, problem):
        return beambench.equal_power(problem.channel.mH)

@dataclass
class Above(beambench.Metric):
    level_db: float = 0.0

    def measure(self, trial):
        return (trial.outcome.sinr > 10 ** (self.level_db / 10)).float().mean(-1)

@beambench.hookimpl
def beambench_beamformers():
    return {"mine": Mine}

@beambench.hookimpl
def beambench_metrics():
    return {"above": Above}
"""


@pytest.fixture(autouse=True)
def _files():
    Path("conf").mkdir()
    Path("mine.py").write_text(PLUGIN)


def write(name, text):
    path = Path("conf", f"{name}.yaml")
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


@pytest.fixture
def shown(command):
    """The configs that `--cfg job` prints."""

    def show(arguments):
        run = command("run", "--cfg", "job", "--config-dir", "conf", *arguments.split())
        assert (run.status, run.err) == (0, "")
        return list(yaml.safe_load_all(run.out))

    return show


def test_cfg_shows_every_default_and_the_implied_task_and_runs_nothing(shown):
    [config] = shown("algo=LMS dataset=uma task.users=2")
    assert (config["algo"]["name"], config["algo"]["step"], config["dataset"]["name"]) == ("lms", "tuned", "uma")
    assert (config["task"]["name"], config["task"]["users"], config["task"]["antennas"]) == ("tracking", 2, None)
    assert (config["seed"], config["out"], config["time_limit"]) == (0, "results", None)
    assert not Path("results").exists()


def test_cfg_shows_a_required_setting_and_then_asks_for_it(command):
    run = command("run", "algo=mmse", "dataset=kuleuven", "--cfg", "job")
    assert (run.status, yaml.safe_load(run.out)["dataset"]["path"], "dataset.path=" in run.err) == (1, "???", True)


def test_a_job_gets_only_what_was_set():
    assert job_configs(["algo=lms", "++task.users=2", "algo.step=tuned", "~seed"]) == [
        {"algo": {"name": "lms"}, "dataset": {"name": "clustered"}, "task": {"users": 2}, "plugins": []}
    ]


def test_a_tunable_that_is_set_to_its_starting_value_stays_set():
    [config] = job_configs(["algo=lms", "algo.step=0.5"])
    assert Job.from_config(config).algo.label == "lms step=0.5"


def test_an_experiment_brings_its_plugins_and_the_command_line_has_the_last_word(shown):
    write("experiment/e", GLOBAL + "defaults: [override /algo: mine]\nplugins: [mine.py]\nalgo: {beams: 3}\nseed: 5")
    [config] = shown("+experiment=e")
    assert (config["algo"]["name"], config["algo"]["beams"], config["seed"]) == ("mine", 3, 5)
    [config] = shown("seed=6 experiment=e ~algo.beams")
    assert (config["algo"]["beams"], config["seed"]) == (1, 6)


def test_an_option_of_ones_own_extends_a_plugins_and_runs(command):
    write("algo/fine_omp", "defaults: [omp]\noversampling: 4")
    assert command("run", "-m", "-cd", "conf", "algo=glob(*omp)", *QUICK_ARGUMENTS).status == 0
    assert {record.header.algo.label for record in load_folder(Path("results"))[0]} == {"omp", "omp oversampling=4"}


def test_the_sweepers_params_are_swept_unless_the_command_line_sets_them(shown):
    def points(arguments):
        return [(config["algo"]["name"], config["task"]["rf_chains"]) for config in shown(arguments)]

    assert len(set(points("+experiment=rf_chains"))) == 9
    assert points("+experiment=rf_chains algo=omp") == [("omp", 4), ("omp", 6), ("omp", 8)]
    for params in ("+hydra.sweeper.params.task.rf_chains='4,5'", "hydra.sweeper.params={task.rf_chains:'4,5'}"):
        assert points(f"-m algo=omp {params}") == [("omp", 4), ("omp", 5)]


def test_experiments_can_be_swept(shown):
    write("experiment/a", GLOBAL + "seed: 1")
    write("experiment/b", GLOBAL + "seed: 2")
    assert [config["seed"] for config in shown("-m algo=mrt +experiment=a,b")] == [1, 2]
    assert [config["seed"] for config in shown("algo=mrt +experiment=a ~experiment")] == [0]


@pytest.mark.parametrize(
    ("arguments", "chains"),
    [
        ("algo=omp task.users=2,3 task.rf_chains=${task.users}", [2, 3]),
        ("algo=omp task.rf_chains=${task.antennas}", [8]),
        ("algo=svd task.rf_chains=${task.user_antennas}", [16]),
        ("algo=omp task.users=${task.antennas} task.rf_chains=${task.users}", [8]),
    ],
)
def test_an_interpolation_reads_a_size_whether_it_is_set_or_not(arguments, chains):
    assert [config["task"]["rf_chains"] for config in job_configs(arguments.split(), True)] == chains


def test_only_resolve_resolves(shown):
    arguments = "plugins=[mine.py] algo=mine algo.beams=${task.users}"
    assert shown(arguments)[0]["algo"]["beams"] == "${task.users}"
    assert shown(f"{arguments} --resolve")[0]["algo"]["beams"] == 4


def test_a_path_interpolates_settings_and_keeps_the_rest():
    [config] = job_configs(["algo=mrt", r"out=a\${algo.name}\${x}-${seed}"])
    assert config["out"] == r"a\mrt\${x}-0"


def test_a_group_interpolates_as_its_name_and_returns_to_its_default():
    [config] = job_configs(["algo=mrt", "dataset=uma", "~dataset", "out=${algo}-${dataset}"])
    assert (config["out"], config["dataset"]) == ("mrt-clustered", {"name": "clustered"})


def test_a_number_stays_one_where_another_algorithm_takes_text_of_that_name():
    Path("twin.py").write_text(
        "import beambench\n"
        "@beambench.hookimpl\n"
        "def beambench_beamformers():\n"
        "    return {'twin': beambench.algorithm(lambda h, note=1: h)}"
    )
    notes = [job_configs(["plugins=[mine.py,twin.py]", f"algo={name}", "algo.note=2"]) for name in ("mine", "twin")]
    assert [config["algo"]["note"] for [config] in notes] == ["2", 2]


def test_now_is_one_time_for_a_whole_sweep():
    assert len({config["out"] for config in job_configs(["seed=0,1", "out=${now:%f}"], True)}) == 1


def test_a_metrics_settings_are_listed_and_used(command):
    assert "metric.above.level_db=0" in command("list", "plugins=[mine.py]").out
    for level, share in ((-100, 1), (100, 0)):
        arguments = ["plugins=[mine.py]", "algo=mine", *QUICK_ARGUMENTS, f"metric.above.level_db={level}"]
        assert command("run", *arguments, f"out=at{level}").status == 0
        [record] = load_folder(Path(f"at{level}"))[0]
        assert Row([record]).estimate(f"above level_db={level}").value == share


def test_hydra_composes_once_for_each_choice_of_groups(monkeypatch):
    calls, load = [], ConfigLoaderImpl.load_configuration
    monkeypatch.setattr(ConfigLoaderImpl, "load_configuration", lambda *given: calls.append(1) or load(*given))
    assert len(job_configs(["algo=mrt,zf", "seed=range(500)"], True)) == 1000
    assert len(calls) == 1 + 2  # the outline, and each algorithm


@pytest.mark.parametrize(
    ("arguments", "experiment", "message"),
    [
        ("hydra.run.dir=x", None, "hydra.run.dir is not supported"),
        ("hydra.job.chdir=true", None, "hydra.job.chdir is not supported"),
        ("+hydra.nope=1", None, "hydra.nope is not supported"),
        ("hydra/job_logging=default", None, "hydra/job_logging is not supported"),
        ("hydra/sweeper=ax", None, "Unknown hydra/sweeper 'ax'"),
        ("hydra/launcher=jolib", None, "Did you mean 'joblib'"),
        ("hydra/launcher=joblib +hydra.launcher.njobs=2", None, "no setting hydra.launcher.njobs"),
        ("-m hydra/launcher=joblib,basic", None, "Sweeping over Hydra's configuration"),
        ("hydra.sweeper.n_trials=2", None, "hydra/sweeper=optuna"),
        ("hydra.sweeper.max_batch_size=2", None, "array_size"),
        ("-m task.csi_nmse=interval(0,1)", None, "hydra/sweeper=optuna"),
        ("+experiment=rf_chain", None, "Did you mean 'rf_chains'"),
        ("+experimnt=rf_chains", None, "Did you mean 'experiment'"),
        ("~task.usrs", None, "Did you mean 'task.users'"),
        ("~hydra/launcher", None, "`basic`"),
        ("~seed=1", None, "with no value"),
        ("metric=sinr", None, "metrics=[NAME,...]"),
        ("--resolve", None, "--cfg job"),
        ("--config-dir absent", None, "not a folder"),
        ("task.users=${task.usrs}", None, "task.usrs"),
        ("task.users=${task.users}", None, "Cannot resolve task.users"),
        ("task.users=${task.folds}", None, "no fixed value yet"),
        ("task.users=${task.antennas} seed=${task.rf_chains}", None, "no fixed value yet"),
        ("", "seed: 1", "# @package _global_"),
        ("", GLOBAL + "seed: [", "UTF-8 YAML"),
        ("", GLOBAL + "sed: 1", "Did you mean 'seed'"),
        ("", GLOBAL + "task: {usrs: 1}", "Did you mean 'task.users'"),
        ("", GLOBAL + "dataset: uma", "override /dataset: NAME"),
        ("", GLOBAL + "algo: {name: zf}", "override /algo: NAME"),
        ("", GLOBAL + "defaults: [override /dataset: raleigh]", "Did you mean 'rayleigh'"),
        ("", GLOBAL + "hydra: {sweep: {dir: x}}", "hydra.sweep.dir is not supported"),
        ("", GLOBAL + "hydra: {callbacks: {a: {_target_: a.B}}}", "hydra.callbacks.a is not supported"),
        ("", GLOBAL + "hydra: {sweeper: {params: {seed: '0,1'}}}", "Add -m"),
    ],
)
def test_what_would_have_no_effect_is_refused(command, arguments, experiment, message):
    if experiment:
        write("experiment/e", experiment)
        arguments = "--config-dir conf +experiment=e"
    run = command("run", "algo=mmse", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err


def test_a_file_that_ours_would_hide_is_refused(command):
    write("experiment/rf_chains", GLOBAL)
    assert "another name" in command("run", "--config-dir", "conf", "+experiment=rf_chains").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("le", ["leaderboard"]),
        ("run --mu", ["--multirun"]),
        ("run algo=mm", ["algo=mmse"]),
        ("run -m algo=zf,mm", ["algo=zf,mmse"]),
        ("run algo=omp algo.ov", ["algo.oversampling="]),
        ("run algo=svd task.str", ["task.streams="]),
        ("run 'plugins=[mine.py]' algo=mi", ["algo=mine"]),
        ("run --config-dir conf +experiment=", ["+experiment=e", "+experiment=rf_chains"]),
        ("run suite=q", ["suite=quick"]),
        ("run hydra/launcher=joblib hydra.launcher.n_", ["hydra.launcher.n_jobs="]),
        ("run seed=[ al", []),
    ],
)
def test_tab_completes(command, monkeypatch, line, words):
    write("experiment/e", GLOBAL)
    monkeypatch.setenv("COMP_LINE", f"beambench {line}")
    run = command("-sc", "query=bash")
    assert (run.status, run.out.split(), run.err) == (0, words, "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_bash_takes_the_completion_script():
    Path("beambench").write_text(f"#!{sys.executable}\nfrom beambench.cli.main import main\nmain()")
    Path("beambench").chmod(0o755)
    script = """
        eval "$(beambench -sc install=bash)"
        complete -p beambench > /dev/null || exit
        COMP_LINE="beambench le" COMP_CWORD=1 hydra_bash_completion
        echo $COMPREPLY
    """
    path = {"PATH": f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | path, text=True) == "leaderboard\n"
