"""Prepares an algorithm, then trains and tunes it, or restores the same fit from the cache."""

import copy
import logging
import math
import time
from contextlib import suppress
from pathlib import Path

import torch

from beambench import cache, tuning
from beambench.beamformers import Beamformer, Fitted, networks
from beambench.cache import Fit
from beambench.digests import digest
from beambench.errors import BeambenchError, UnsupportedError, explain
from beambench.job import Job
from beambench.randomness import seeded

_PROBE_EPISODES = 8

_log = logging.getLogger("beambench")


def admit(job: Job) -> None:
    """Prepare the algorithm and its members, or raise `UnsupportedError`, before any long work."""
    job.check_device()
    for name, member in job.members.items():
        try:
            admit(member)
        except UnsupportedError as error:
            raise UnsupportedError(f"It uses {name}. {error}") from error
    if job.frozen and job.algorithm.defines("fit"):
        _prepare_frozen(job)
        return
    _prepare(job, job.algorithm)
    if job.algorithm.defines("fit"):
        job.stage.feed("train")
        job.stage.feed("validation")


def _prepare(job: Job, algorithm: Beamformer) -> None:
    vars(algorithm)["members"] = {name: member.algorithm for name, member in job.members.items()}
    with seeded(job.options.fit_seed, "prepare", job.device):
        job.stage.admit(algorithm)


def _prepare_frozen(job: Job) -> None:
    """`prepare` may build a new network. So the state goes back into that, or else only a copy is prepared."""
    if not job.algorithm.defines("state"):
        _prepare(job, copy.deepcopy(job.algorithm))
        return
    state = {name: tensor.detach().to(job.device, copy=True) for name, tensor in job.algorithm.state().items()}
    _prepare(job, job.algorithm)
    try:
        job.algorithm.restore(state)
    except RuntimeError as error:
        raise UnsupportedError(
            "It was fitted for other sizes, and its weights do not fit these. To fit it again, add refit=True."
        ) from error


def fit(job: Job, cached: bool = True) -> Fit:
    """Members come first. They share their cached fits with their own runs, and their time is charged."""
    fits = [fit(member, cached) for member in job.members.values()]
    learns = not job.frozen and (job.algorithm.defines("fit") or _can_tune(job))
    if learns and cached and job.reusable and (job.algorithm.defines("state") or not job.algorithm.defines("fit")):
        own = _fit_once(job, fits)
    elif learns:
        own = _fit_anew(job)
    else:
        own = Fit(machine=job.header.machine, seconds=None if job.frozen else 0)
    set_evaluation_mode(job.algorithm)
    if not job.frozen and (learns or any(member.algorithm._fitted for member in job.members.values())):
        vars(job.algorithm)["_fitted"] = Fitted(job.algo.name, job.header.dataset.title, tuple(own.tuned))
    fits.append(own)
    return own.model_copy(
        update={
            "seconds": None if job.frozen else sum(done.seconds or 0 for done in fits),
            "reused": any(done.reused for done in fits),
            "machine": next((done.machine for done in fits if done.machine != job.header.machine), job.header.machine),
            "inputs": {path: state for done in fits for path, state in done.inputs.items()},
            "opened": {path: state for done in fits for path, state in done.opened.items()},
        }
    )


def set_evaluation_mode(algorithm: Beamformer) -> None:
    """In training mode a network would drop units, and learn batch statistics from the test channels."""
    for network in networks(algorithm):
        network.eval()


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
        set_evaluation_mode(algorithm)
        with torch.no_grad():
            tuned = tuning.tune(algorithm, lambda: validation.loss(algorithm))
    torch.get_device_module(job.device).synchronize()
    return Fit(machine=job.header.machine, seconds=time.perf_counter() - start, curves=dict(curves or {}), tuned=tuned)


def _fit_once(job: Job, members: list[Fit]) -> Fit:
    header = job.header
    key = [job.stage.fit_identity, header.dataset.identity, header.algo.name, header.algo.settings, job.code_digest]
    path = job.cache / "fits" / f"{digest([*key, header.seed, header.fit_seed, header.device])}.safetensors"
    with cache.locked(path):
        if not job.options.force and (restored := _restore(job, path)):
            return restored
        done = _fit_anew(job)
        done.inputs = {path: state for member in members for path, state in member.inputs.items()} | job.inputs()
        done.opened = job.opened()
        try:
            cache.save_fit(path, done, cache.packed(job.algorithm.state()), _probe(job))
        except Exception as error:  # the training is not lost for that
            _log.warning("note: The fit of %s could not be cached: %s", job.label, explain(error))
        return done


def _restore(job: Job, path: Path) -> Fit | None:
    found = cache.load_fit(path)
    if found is None:
        return None
    stored, state = found
    with suppress(Exception):
        restore(job, state, stored.fit.tuned)
        probe = _probe(job)
        if probe is not None and stored.probe is not None and math.isclose(probe, stored.probe, rel_tol=1e-5):
            return stored.fit.model_copy(update={"reused": True})
    _log.warning(
        "note: The cached fit of %s does not score as it did, so it is made again. "
        "`beambench check` tells whether `state` and `restore` keep all that `fit` sets.",
        job.label,
    )
    job.reset_algorithm()
    _prepare(job, job.algorithm)
    return None


def restore(job: Job, state: bytes, tuned: dict[str, int | float]) -> None:
    if job.algorithm.defines("state"):
        job.algorithm.restore(cache.unpacked(state, job.device))
    vars(job.algorithm).update(tuned)
    set_evaluation_mode(job.algorithm)


def _probe(job: Job) -> float | None:
    """The loss on a few validation episodes."""
    with seeded(job.options.fit_seed, "probe", job.device), torch.no_grad(), suppress(BeambenchError):
        return float(job.stage.examples(job.stage.feed("validation").head(_PROBE_EPISODES)).loss(job.algorithm))
    return None
