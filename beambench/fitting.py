"""Fits an algorithm, or restores the same fit from the cache."""

import time
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from filelock import FileLock
from pydantic import BaseModel

from beambench.digests import digest
from beambench.files import cache_folder, write_atomically
from beambench.job import Job
from beambench.records import Machine


class Fit(BaseModel):
    seconds: float
    machine: Machine
    curves: dict[str, list[float]]
    reused: bool = False


def fit(job: Job) -> Fit:
    header = job.header
    if not job.algorithm.defines("fit"):
        return Fit(seconds=0, machine=header.machine, curves={})
    code = [header.code["algo"], header.code["dataset"]]
    if None in code or not job.algorithm.defines("state"):
        return _fit_anew(job)
    key = [job.stage.fit_identity, header.dataset.identity, header.algo.name, header.algo.settings, code]
    path = cache_folder() / "fits" / f"{digest([*key, header.seed, header.fit_seed, header.device])}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # a parallel job waits for this fit instead of repeating it
        return _restore(job, path) or _store(job, path, _fit_anew(job))


def _fit_anew(job: Job) -> Fit:
    train, validation = (job.stage.examples(job.stage.feed(split)) for split in ("train", "validation"))
    start = time.perf_counter()
    curves = job.algorithm.fit(train, validation)
    torch.get_device_module(job.device).synchronize()
    return Fit(seconds=time.perf_counter() - start, machine=job.header.machine, curves=dict(curves or {}))


def _store(job: Job, path: Path, done: Fit) -> Fit:
    state = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in job.algorithm.state().items()}
    write_atomically(path, safetensors.torch.save(state, {"fit": done.model_dump_json()}))
    return done


def _restore(job: Job, path: Path) -> Fit | None:
    try:
        with safetensors.safe_open(path, "pt", device=str(job.device)) as file:
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            stored = Fit.model_validate_json(file.metadata()["fit"])
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
    job.algorithm.restore(state)
    return stored.model_copy(update={"reused": True})
