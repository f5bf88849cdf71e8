"""The commands as functions, for scripts, notebooks and tests."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from torch import Tensor

from beambench.algorithms.base import Beamformer
from beambench.channels.source import Source, Split
from beambench.common.errors import BeambenchError
from beambench.common.precision import full_precision
from beambench.common.settings import validate
from beambench.jobs.checks.verdicts import verdicts
from beambench.jobs.job import Job
from beambench.jobs.runner import Run, execute
from beambench.report import csv, publish, terminal
from beambench.results.record import Record, load_folder

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Settings = Mapping[str, Any]  # with the plugin's "name"
Algorithm = str | Beamformer | Callable[..., Any] | Settings
Dataset = str | Source | Settings  # an array in memory is {"channels": H, "axes": [...]}


class Keywords(TypedDict, total=False):
    """As on the command line. `task` is a name, or settings in which "name" is optional."""

    task: str | Settings | None
    seed: int
    fit_seed: int
    device: str
    metrics: Sequence[str] | None
    metric: Mapping[str, Settings]
    plugins: Sequence[str | Path]
    force: bool


@dataclass(frozen=True, repr=False)
class Result(Run):
    """What `run` gives: the `record`, each metric's `values` as [condition, episode], and the fitted `algorithm`.

    It prints as the command's table.
    """

    def __repr__(self) -> str:
        return terminal.render(self.record)

    def rows(self) -> list[dict[str, Any]]:
        """The CSV's rows, for `pandas.DataFrame`."""
        return csv.rows([self.record])

    def plot(self, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """The headline, or another metric, against the conditions."""
        from beambench.report import figures  # matplotlib is slow to import

        return figures.plot([self.record], metric, ax)


def run(
    algo: Algorithm,
    dataset: Dataset | None = None,
    *,
    out: str | Path | None = None,
    refit: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Score an algorithm as `beambench run` does. It writes a record and the pages only if `out` names a folder.

    `algo` is a name, an instance, settings with a "name", or a function as `beambench.algorithm` takes it.
    `dataset` is by default `clustered`, or the one that a file of answers was exported from.
    An earlier result's `algorithm` is scored as it was fitted, unless `refit` has it start again from its settings.
    """
    job = Job.from_config({"algo": algo, "dataset": dataset, "out": out, **options}, refit=refit)
    if job.options.out:
        publish.check_folder(job.options.out)
    result = Result(**vars(execute(job)))
    if job.options.out:
        publish.write_pages(job.options.out)
    return result


def draw(dataset: Dataset, split: Split = "test", **options: Unpack[Keywords]) -> Tensor:
    """The true channels of a board, normalised as its task says.

    Precoding, the default: [episode, user, antenna]. Link: [episode, subcarrier, user_antenna, antenna].
    Tracking: [episode, slot, user, antenna], at noise of power 1, the conditions taking turns among the episodes.
    """
    job = Job.without_algorithm({"dataset": dataset, **options})
    with job.running(), full_precision(gpu=False):
        return job.evaluator.channels(job.evaluator.loader(validate(Split, split, "split")))


def check(algo: Algorithm, **options: Unpack[Keywords]) -> None:
    """Check an algorithm as `beambench check` does. An `AssertionError` lists its faults and how to fix them."""
    __tracebackhide__ = True  # pytest shows the message alone
    if failed := [verdict for verdict in verdicts({"algo": algo, **options}) if verdict.status == "FAILED"]:
        raise AssertionError("\n".join(map(str, failed)))


def load(folder: str | Path = "results") -> list[Record]:
    """The records of a results folder."""
    records, problems = load_folder(Path(folder).expanduser())
    if problems or not records:
        raise BeambenchError(" ".join(problems) or f"There are no records in {folder}. Run with out='{folder}' first.")
    return records


def rows(runs: Iterable[Result | Record]) -> list[dict[str, Any]]:
    """The CSV's rows, for `pandas.DataFrame`. An algorithm's seeds are pooled."""
    return csv.rows(_records(runs))


def plot(runs: Iterable[Result | Record], metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """One board's headline, or another metric, with a line for each algorithm."""
    from beambench.report import figures  # matplotlib is slow to import

    return figures.plot(_records(runs), metric, ax)


def _records(runs: Iterable[Result | Record]) -> list[Record]:
    """Of two results under one name, a leaderboard would keep only the later."""
    given, code, scores = list(runs), dict[object, object](), dict[object, object]()
    for record in (run.record for run in given if isinstance(run, Result)):
        header, headline = record.header, record.scores[record.headline]
        same_code = code.setdefault((header.board, repr(header.row)), header.code) == header.code
        if not (same_code and scores.setdefault(header.key, headline) == headline):
            raise BeambenchError(
                f"Different algorithms are called '{header.algo.label}'. Make what differs a parameter and set it "
                "with functools.partial, or name each with beambench.algorithm(function, name=...)."
            )
    return [run.record if isinstance(run, Result) else run for run in given]
