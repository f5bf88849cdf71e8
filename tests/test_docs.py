"""The manual's examples run, its other commands are valid, and its links lead somewhere.

So do the examples of the released manual, which released/ keeps without their prose. Never edit them: programs that
follow them must keep working.
"""

import pkgutil
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from string import Template

import pytest

import beambench
from beambench.cli import api_reference
from beambench.cli.planning import job_configs
from beambench.jobs.job import Job
from beambench.jobs.sweep import suites
from beambench.results.record import load_folder
from support import brief, quick_run

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests/released"
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
SMALL = ["task.episodes=20", "task.train_episodes=20"]


def blocks(page):
    """Its fenced blocks, as (language, code)."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def python_in(page):
    return [code for language, code in blocks(page) if language == "python"]


def commands_in(page):
    """The arguments of each `beambench ...`, indented or fenced, with the page's shell variables filled in."""
    text = page.read_text("utf-8").replace("\\\n", " ")
    variables = dict(re.findall(r'^ {4}([A-Z]+)="([^"]*)"', text, re.MULTILINE))
    lines = re.findall(r"^ {4}beambench (.*)", text, re.MULTILINE)
    for language, code in blocks(page):
        if language == "sh":
            lines += re.findall(r"\bbeambench (.*)", code.replace("\\\n", " "))
    return [tuple(shlex.split(Template(line).safe_substitute(variables), comments=True)) for line in lines]


def editions(name, *values):
    """Test cases for today's page, and for the released one unless its blocks are the same."""
    cases = [pytest.param(PAGES[name], *values, id=name)]
    if blocks(RELEASED / name) != blocks(PAGES[name]):
        cases.append(pytest.param(RELEASED / name, *values, id=f"released {name}"))
    return cases


def run_small(command, *arguments):
    run = command(*arguments, *SMALL * (arguments[0] in ("run", "export")))
    assert run.status == 0, run.out + run.err


def follow(page, command):
    """Do as a page says. A block whose first line is a file's name is saved."""
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if file := re.match(r"[#%] (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code, "utf-8")
            if language == "matlab":
                subprocess.run(["octave-cli", "--norc", file[1]], check=True)
        elif language == "python":
            exec(code, namespace)
        else:
            for _, *arguments in map(shlex.split, code.splitlines()):
                run_small(command, *arguments)
    return {record.header.algo.label: record for record in load_folder(Path("results"))[0]}


@pytest.mark.parametrize(
    ("page", "row"),
    [
        *editions("tutorial.md", "loaded_zf"),
        *editions("plugins.md", "learned_loading"),
        *editions("python.md", "loaded_zf loading=4"),
        *editions("sweeps.md", "omp oversampling=4"),
    ],
)
def test_a_pages_examples_run(command, page, row):
    assert row in follow(page, command)


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
@pytest.mark.parametrize("page", editions("matlab.md"))
def test_the_matlab_recipe_scores_as_mmse(command, page):
    record = follow(page, command)["file label=my_mmse.mat"]
    assert record.scores["nmse"].quantiles[-1][-1] < 1e-9


CALM_BANDIT = "algo=bandit algo.arms=[mvdr,calm] task.speed_kmh=30 metrics=[]"


@pytest.mark.parametrize(
    ("page", "file", "settings"),
    [
        pytest.param(PAGES["tracking.md"], "arms.py", CALM_BANDIT, id="tracking.md"),
        pytest.param(RELEASED / "trackers.md", "arms.py", CALM_BANDIT, id="released trackers.md"),
        pytest.param(RELEASED / "link.md", "flat.py", "algo=flat task.subcarriers=16", id="released link.md"),
    ],
)
def test_a_pages_plugin_runs(command, page, file, settings):
    Path(file).write_text(python_in(page)[0], "utf-8")
    run_small(command, "run", f"plugins=[{file}]", "dataset=clustered", *settings.split())


def test_the_released_learned_trackers_examples_run_with_short_training(monkeypatch, capsys):
    def run(algo, dataset, task=None, metrics=(), real=beambench.run):
        task = (task or {}) | {"episodes": 4, "train_episodes": 10, "slots": 24, "speed_kmh": 30}
        return real(brief(algo) if isinstance(algo, str) else algo, dataset, task=task, metrics=metrics)

    monkeypatch.setattr(beambench, "run", run)
    for code in python_in(RELEASED / "learned-trackers.md"):
        exec(code, {"__name__": "__main__"})
    assert "predictive_mvdr" in capsys.readouterr().out


@pytest.mark.parametrize("page", editions("leaderboard.md"))
def test_the_manuals_decoder_reads_a_record(page):
    values, names = quick_run(task={"episodes": 50}, out="results").values["sum_rate"], {}
    exec("\n".join(python_in(page)), names)
    assert names["means"] == pytest.approx(values.T, abs=1e-3)


COMMANDS = sorted({line for page in [*PAGES.values(), *RELEASED.glob("*.md")] for line in commands_in(page)})


@pytest.mark.parametrize("arguments", COMMANDS, ids=" ".join)
def test_a_command_is_valid(arguments, command, monkeypatch):
    """Its options are parsed, and a run's jobs are built, or a suite's first, unless they need the reader's code."""
    name = arguments[0]
    monkeypatch.setattr(f"beambench.cli.{'listing' if name == 'list' else name}.main", lambda **_: 0)
    parsed = command(*arguments)
    assert parsed.status == 0, parsed.err
    if name != "run" or re.search(r"plugins=|suite=\S+\.yaml|--config-dir|sweeper=", " ".join(arguments)):
        return
    skipped = ("-", "suite=", "hydra", "time_limit=")
    settings = [word for word in arguments[1:] if "=" in word and not word.startswith(skipped)]
    suite = [word.removeprefix("suite=") for word in arguments if word.startswith("suite=")]
    configs = job_configs(suites.expand(suite[0], settings)[0] if suite else settings, True)
    assert all(Job.from_config(config) for config in configs[: 1 if suite else None])


@pytest.mark.parametrize("name", (RELEASED / "names.txt").read_text().split())
def test_a_name_in_the_released_manuals_prose_exists(name):
    assert pkgutil.resolve_name(name)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name].read_text("utf-8")):
        target = PAGES[name].parent / (file or name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_is_the_registrys(command):
    assert PAGES["reference.md"].read_text("utf-8") == command("list", "--format", "markdown").out, "make reference"


def test_every_public_name_is_listed_once_with_a_docstring_of_its_own():
    rows = re.findall(r"^\| `(\w+).*?` \| (.*) \|$", api_reference.markdown(), re.MULTILINE)
    public = {name for package in api_reference.PACKAGES for name in pkgutil.resolve_name(package).__all__}
    assert sorted(name for name, _ in rows) == sorted(public)
    # A dataclass or a named tuple without a docstring is given its signature as one.
    assert [name for name, summary in rows if not summary or summary.startswith(f"{name}(")] == []
