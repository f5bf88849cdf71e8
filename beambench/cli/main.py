"""The `beambench` command. Each subcommand imports what it needs, so that only `run` waits for torch."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from beambench import papers
from beambench.common.errors import explain, unknown

_RUN_EXAMPLES = """\
examples:
  beambench run algo=dl_hbf dataset=o1_60
  beambench run algo=omp algo.baseband=mmse task.antennas=64 task.users=8 'task.snr_db=[0,10]'
  beambench run -m algo=mmse,omp dataset=rayleigh,clustered
  beambench run algo=mmse dataset=file dataset.path=H.npy 'dataset.axes=[episode,user,antenna]'
  beambench run 'plugins=[mine.py]' algo=mine
  beambench run suite=quick hydra/launcher=joblib time_limit=600
  beambench run +experiment=rf_chains dataset=uma
  beambench run algo=omp 'task.rf_chains=${task.antennas}' --cfg job --resolve
  beambench run algo=mvdr hydra/sweeper=optuna 'algo.loading=tag(log,interval(0.01,100))'

`beambench list` shows every name and setting. Set BEAMBENCH_DEBUG=1 for tracebacks.
"""

_REPRODUCE_EXAMPLES = """\
examples:
  beambench reproduce dl_hbf
  beambench reproduce adaptive --fresh hydra/launcher=joblib
  beambench reproduce adaptive 'seed=range(50)' task.folds=5 hydra/launcher=slurm
"""

_FORCE = "reuse no cached fit and no finished job"


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="beambench",
        description="Score any beamformer on the same channels, under the same rules, with error bars.",
        epilog="Start with: beambench run algo=mmse dataset=clustered",
    )
    parser.add_argument("--version", action="version", version=version("beambench"))
    parser.add_argument(
        "-sc", "--shell-completion", metavar="install=SHELL", help="print the script for Tab in bash, zsh or fish"
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        layout = argparse.RawDescriptionHelpFormatter
        return commands.add_parser(name, help=summary, description=summary, epilog=epilog, formatter_class=layout)

    run = command("run", "score an algorithm on a dataset, and add it to the leaderboard", _RUN_EXAMPLES)
    run.add_argument("-m", "--multirun", action="store_true", help="run every combination of key=a,b lists")
    run.add_argument("--force", action="store_true", help=_FORCE)
    run.add_argument(
        "--by-version",
        action="store_true",
        help="skip the jobs that have a record of today's versions, whatever the code",
    )
    run.add_argument("-c", "--cfg", choices=["job"], help="print each job's settings, and run nothing")
    run.add_argument("--resolve", action="store_true", help="with --cfg, print the value of each ${...}")
    run.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with your own experiment/*.yaml")
    run.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="algo=NAME, and any other settings")

    check = command(
        "check", "look for faults in an algorithm", "example:\n  beambench check 'plugins=[mine.py]' algo=mine"
    )
    check.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="algo=NAME, its settings, and any task sizes")

    new = command("new", "write a plugin package to start from, with a test")
    new.add_argument("name", metavar="NAME")
    new.add_argument("--kind", choices=["precoder", "tracker", "link", "dataset", "metric", "task"], default="precoder")

    export = command("export", "write a board's problems for MATLAB or NumPy; algo=file scores the answers")
    export.add_argument("file", metavar="FILE", help="a new .mat or .npz file")
    export.add_argument("-m", "--multirun", action="store_true", help="a file for each combination of key=a,b lists")
    export.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="the dataset, task settings and seed")

    listing = command("list", "show the algorithms, datasets, tasks and metrics, with their settings")
    listing.add_argument("overrides", nargs="*", metavar="plugins=[FILE,...]", help="plugin files to include")
    listing.add_argument("--format", choices=["text", "markdown"], default="text")

    leaderboard = command("leaderboard", "rank the records of some folders; given one, rewrite its pages and figures")
    leaderboard.add_argument("folders", nargs="*", type=Path, metavar="DIR", help="default: results")
    leaderboard.add_argument("--format", choices=["markdown", "csv", "latex"], default="markdown", help="what to print")
    leaderboard.add_argument("--weights", metavar="METRIC=W,...", help="add the composite score J: sinr=2,flops=1")
    leaderboard.add_argument("--out", type=Path, metavar="DIR", help="write the pages here, merged ones too")
    leaderboard.add_argument("--paper", type=Path, metavar="DIR", help="write PDF figures, LaTeX tables and CSV here")
    leaderboard.add_argument("--no-figures", action="store_true", help="draw no figures for the pages")

    reproduce = command("reproduce", "rebuild a paper's tables and figures, and test its claims", _REPRODUCE_EXAMPLES)
    reproduce.add_argument("paper", metavar="PAPER", help=" or ".join(papers.NAMES))
    reproduce.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="seeds, folds, episodes, out, a launcher")
    reproduce.add_argument("--fresh", action="store_true", help="reuse none of the published records")
    reproduce.add_argument("--force", action="store_true", help=_FORCE)
    reproduce.add_argument("--stored", action="store_true", help="run nothing: use records of any version")
    reproduce.add_argument("--no-figures", action="store_true", help="draw no figures for the page")

    fetch = command("fetch", "download a dataset", "example:\n  beambench fetch o1_60")
    fetch.add_argument("dataset", metavar="DATASET")
    fetch.add_argument("overrides", nargs="*", metavar="dataset.KEY=VALUE")
    return parser, commands.choices


def _unquoted(argument: str) -> str:
    """cmd.exe passes on the single quotes that other shells take off."""
    return argument[1:-1] if len(argument) > 1 and argument[0] == argument[-1] == "'" else argument


def main(argv: Sequence[str] | None = None) -> int:
    if "OMP_WAIT_POLICY" not in os.environ:  # spinning threads make a run 10 times slower once a core is busy
        os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT="1000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows too, when it goes to a file
    name, *rest = map(_unquoted, (sys.argv[1:] if argv is None else argv) or ["--help"])
    parser, commands = _parsers()
    try:
        if name in ("-sc", "--shell-completion"):
            options = {name: list(command._option_string_actions) for name, command in commands.items()}
            return int(import_module("beambench.cli.completion").main(" ".join(rest), options))
        if name.startswith("-"):
            parser.parse_args([name])
        if name not in commands:
            raise unknown("command", name, commands)
        arguments = commands[name].parse_intermixed_args(rest)
        module = import_module(f"beambench.cli.{'listing' if name == 'list' else name}")
        return int(module.main(**vars(arguments)))
    except KeyboardInterrupt:
        print("\nInterrupted. What was finished is kept, and the same command resumes.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `beambench list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("BEAMBENCH_DEBUG"):
            raise
        print(f"error: {explain(error)}", file=sys.stderr)
        return 1
