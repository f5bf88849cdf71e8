"""Prepares an algorithm, then trains and tunes it, or restores the same fit from the cache."""

import time
from contextlib import suppress
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from filelock import FileLock
from pydantic import BaseModel

from beambench import tuning
from beambench.beamformers import Beamformer
from beambench.digests import digest
from beambench.errors import UnsupportedError
from beambench.files import cache_folder, write_atomically
from beambench.job import Job
from beambench.provenance import reusable
from beambench.randomness import seeded
from beambench.records import Machine


class Fit(BaseModel):
    machine: Machine
    seconds: float = 0
    curves: dict[str, list[float]] = {}
    tuned: dict[str, int | float] = {}
    reused: bool = False


def admit(job: Job) -> None:
    """Prepare the algorithm and its members, or raise `UnsupportedError`, before any long work."""
    for name, member in job.members.items():
        try:
            admit(member)
        except UnsupportedError as error:
            raise UnsupportedError(f"It uses {name}. {error}") from error
    vars(job.algorithm)["members"] = {name: member.algorithm for name, member in job.members.items()}
    with seeded(job.options.fit_seed, "prepare", job.device):
        job.stage.admit(job.algorithm)
    if job.algorithm.defines("fit"):
        job.stage.feed("train")
        job.stage.feed("validation")


def fit(job: Job, cached: bool = True) -> Fit:
    """Members come first. They share their cached fits with their own runs, and their time is charged."""
    fits = [*(fit(member, cached) for member in job.members.values()), _fit(job, cached)]
    seconds, reused = sum(done.seconds for done in fits), any(done.reused for done in fits)
    machine = next((done.machine for done in fits if done.machine != job.header.machine), job.header.machine)
    return fits[-1].model_copy(update={"seconds": seconds, "reused": reused, "machine": machine})


def _fit(job: Job, cached: bool) -> Fit:
    algorithm, header = job.algorithm, job.header
    if not (algorithm.defines("fit") or _can_tune(job)):
        return Fit(machine=header.machine)
    code = list(header.code.values())
    if not cached or not reusable(*code) or (algorithm.defines("fit") and not algorithm.defines("state")):
        return _fit_anew(job)
    key = [job.stage.fit_identity, header.dataset.identity, header.algo.name, header.algo.settings, code]
    name = digest([*key, header.seed, header.fit_seed, header.device])
    path = cache_folder() / "fits" / f"{name}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # a parallel job waits for this fit instead of repeating it
        return _restore(job, path) or _store(job, path, _fit_anew(job))


def _can_tune(job: Job) -> bool:
    """Without validation episodes, tunable settings keep their starts."""
    with suppress(UnsupportedError):
        return bool(tuning.unset(job.algorithm) and job.stage.feed("validation"))
    return False


def _fit_anew(job: Job) -> Fit:
    algorithm, stage = job.algorithm, job.stage
    validation = stage.examples(stage.feed("validation"))
    train = stage.examples(stage.feed("train")) if algorithm.defines("fit") else None
    start = time.perf_counter()
    with seeded(job.options.fit_seed, "fit", job.device):
        curves = algorithm.fit(train, validation)
        with torch.no_grad():
            tuned = tuning.tune(algorithm, lambda: validation.loss(algorithm))
    torch.get_device_module(job.device).synchronize()
    return Fit(machine=job.header.machine, seconds=time.perf_counter() - start, curves=dict(curves or {}), tuned=tuned)


def serialised(algorithm: Beamformer, metadata: dict[str, str] | None = None) -> bytes:
    state = {name: tensor.detach().cpu().resolve_conj().contiguous() for name, tensor in algorithm.state().items()}
    return safetensors.torch.save({name: tensor.clone() for name, tensor in state.items()}, metadata)


def _store(job: Job, path: Path, done: Fit) -> Fit:
    write_atomically(path, serialised(job.algorithm, {"fit": done.model_dump_json()}))
    return done


def _restore(job: Job, path: Path) -> Fit | None:
    try:
        with safetensors.safe_open(path, "pt", device=str(job.device)) as file:
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            stored = Fit.model_validate_json(file.metadata()["fit"])
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
    if job.algorithm.defines("state"):
        job.algorithm.restore(state)
    vars(job.algorithm).update(stored.tuned)
    return stored.model_copy(update={"reused": True})
