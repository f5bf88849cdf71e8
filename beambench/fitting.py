"""Prepares an algorithm, then trains and tunes it, or restores the same fit from the cache."""

import copy
import logging
import math
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from beambench import cache, tuning
from beambench.beamformers import Beamformer, Fitted, networks
from beambench.cache import Fit
from beambench.digests import digest
from beambench.errors import BeambenchError, UnsupportedError, explain
from beambench.job import Job
from beambench.provenance import contents
from beambench.provenance.usage import total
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
    if fitted := job.algorithm._fitted:
        if fitted.dataset == job.header.dataset.title and (fitted.folded or job.task.folds):
            raise UnsupportedError(
                "Under task.folds it would be tested on its training episodes. To fit it again, add refit=True."
            )
        if job.algorithm.defines("fit"):
            _prepare_frozen(job, fitted.setup)
            return
    _prepare(job, job.algorithm)
    if job.algorithm.defines("fit"):
        job.stage.feed("train")
        job.stage.feed("validation")


def _prepare(job: Job, algorithm: Beamformer) -> None:
    vars(algorithm)["members"] = {name: member.algorithm for name, member in job.members.items()}
    with seeded(job.options.fit_seed, "prepare", job.device):
        job.stage.admit(algorithm)


def _prepare_frozen(job: Job, fitted_for: object) -> None:
    """`prepare` would build an untrained network. For another set-up it must run, and the state goes back in."""
    algorithm, cure = job.algorithm, "To fit it again, add refit=True."
    if job.stage.setup == fitted_for:
        _prepare(job, copy.deepcopy(algorithm))  # only for the task's refusals
        return
    if not (algorithm.defines("state") and _has_whole_state(algorithm, fitted_for)):
        raise UnsupportedError(
            f"It was fitted for another set-up, and needs `state` and `restore` to keep all that `fit` sets. {cure}"
        )
    state = {name: tensor.detach().to(job.device, copy=True) for name, tensor in algorithm.state().items()}
    _prepare(job, algorithm)
    try:
        algorithm.restore(state)
    except RuntimeError as error:
        raise UnsupportedError(f"It was fitted for other sizes, and its weights do not fit these. {cure}") from error


def _has_whole_state(algorithm: Beamformer, setup: object) -> bool:
    """Whether a copy that is prepared again, and restored, holds the same numbers."""

    def numbers(held: Beamformer) -> dict[str, str]:
        kinds = (int, float, complex, np.ndarray, torch.Tensor, torch.nn.Module)
        set_evaluation_mode(held)
        found = {name: value for name, value in vars(held).items() if isinstance(value, kinds)}
        weights = {name: dict(x.state_dict()) for name, x in found.items() if isinstance(x, torch.nn.Module)}
        return {name: contents.digest_of(value) for name, value in (found | weights).items()}

    twin = copy.deepcopy(algorithm)
    with seeded(0, "twin"):
        twin.prepare(setup)
    twin.restore(copy.deepcopy(algorithm).state())
    return numbers(twin) == numbers(algorithm)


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
        vars(job.algorithm)["_fitted"] = Fitted(
            job.algo.name, job.header.dataset.title, bool(job.task.folds), job.stage.setup, tuple(own.tuned)
        )
    fits.append(own)
    return own.model_copy(
        update={
            "seconds": None if job.frozen else sum(done.seconds or 0 for done in fits),
            "reused": any(done.reused for done in fits),
            "machine": next((done.machine for done in fits if done.machine != job.header.machine), job.header.machine),
            "usage": total(done.usage for done in fits),
            "data_usage": total(done.data_usage for done in fits),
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
        done.usage = total([*(member.usage for member in members), job.watches["algo"].usage()])
        done.data_usage = job.watches["dataset"].usage()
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
