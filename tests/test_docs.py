"""The manual's examples run, its other commands are valid, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from beambench.commands.overrides import job_configs
from beambench.job import Job
from beambench.records import load_folder

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
SMALL = ["task.episodes=20", "task.train_episodes=20"]


def follow(name, command):
    """Do as a page says. A block whose first line is a file's name is saved."""
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", PAGES[name].read_text("utf-8"), re.DOTALL | re.MULTILINE):
        if file := re.match(r"[#%] (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code, "utf-8")
            if language == "matlab":
                subprocess.run(["octave-cli", "--norc", file[1]], check=True)
        elif language == "python":
            exec(code, namespace)
        else:
            for _, *arguments in map(shlex.split, code.splitlines()):
                run = command(*arguments, *SMALL * (arguments[0] in ("run", "export")))
                assert run.status == 0, run.out + run.err
    return {record.header.algo.label: record for record in load_folder(Path("results"))[0]}


@pytest.mark.parametrize(
    ("page", "row"),
    [
        ("tutorial.md", "loaded_zf"),
        ("plugins.md", "learned_loading"),
        ("python.md", "loaded_zf loading=4"),
        ("sweeps.md", "omp oversampling=4"),
    ],
)
def test_a_pages_examples_run(command, page, row):
    assert row in follow(page, command)


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
def test_the_matlab_recipe_scores_as_mmse(command):
    record = follow("matlab.md", command)["file label=my_mmse.mat"]
    assert record.scores["nmse"].quantiles[-1][-1] < 1e-9


@pytest.mark.parametrize("name", PAGES)
def test_commands_in_the_text_have_valid_settings(name):
    text = PAGES[name].read_text("utf-8").replace("\\\n", " ")
    for line in re.findall(r"^ {4}beambench run (.*)", text, re.MULTILINE):
        arguments = [argument for argument in shlex.split(line, comments=True) if argument != "-m"]
        if not re.search(r"NAME|\$|suite=|plugins=|hydra", line):
            assert all(Job.from_config(config) for config in job_configs(arguments, True))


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
