"""What a record says of its job: all that is known before the run."""

import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

import torch

from beambench.channels.source import Source
from beambench.common import settings
from beambench.common.digests import file_digest
from beambench.jobs.options import choice
from beambench.results.record import Choice, Dataset, Header, Machine

if TYPE_CHECKING:
    from beambench.jobs.job import Job


def make_header(job: "Job") -> Header:
    task = choice(job.registry.tasks, job.evaluator.filled_task)
    if task.changed["normalize"] == "user":  # boards' ids name only the other values
        del task.changed["normalize"]
    task_version = job.provenance.task.version
    return Header(
        task=task,
        task_version=int(task_version) if task_version.isdecimal() else task_version,
        dataset=_dataset(job),
        algo=job.algo,
        instance=job.given.instance,
        hardware=job.algorithm.hardware,
        plugins=[str(file) for file in job.options.plugins],
        seed=job.options.seed,
        fit_seed=job.options.fit_seed,
        device=job.device.type,
        code=job.provenance.versions,
        versions=_library_versions(),
        machine=_machine(job.device),
    )


def _dataset(job: "Job") -> Dataset:
    chosen, data, splits = choice(job.registry.sources, job.source), job.source.describe(), job.evaluator.splits
    sizes = splits.loader("test").request.sizes
    further = data.further_identity(sizes) if data.further_identity else {}
    return Dataset(
        **dict(chosen),
        title=data.name or chosen.name,
        identity={**dataset_identity(job.source, chosen), **further},
        notes=[*data.notes, *splits.source.notes(sizes)],
        fixed=splits.source.split_size("test", sizes).episodes is not None,
    )


def dataset_identity(source: Source, chosen: Choice) -> dict[str, Any]:
    """What sets its boards apart."""
    identity = source.describe().identity
    if identity is None:
        identity = {"source": chosen.name, **chosen.changed, **_named_files(source)}
    return {**identity, "version": source.version}


def _named_files(source: Source) -> dict[str, str]:
    """A digest of each file that a setting is the name of."""
    found = {}
    for name, value in settings.identifying(source).items():
        is_name = isinstance(value, Path) or (isinstance(value, str) and "." in value)
        if is_name and os.path.isfile(value):  # noqa: PTH113 (Path's raises if the text is too long)
            found[name] = file_digest(Path(value))
    return found


@cache
def _library_versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in ("beambench", "torch", "numpy")}


def _machine(device: torch.device) -> Machine:
    has_gpu = device.type == "cuda" and device.index < torch.cuda.device_count()
    processor = torch.cuda.get_device_name(device) if has_gpu else torch.cpu.get_capabilities()["cpu_name"]
    return Machine(processor=str(processor), threads=torch.get_num_threads())
