"""Reads the versions of a format 1 record, which holds digests of code in their place.

All that was built in then is version 1. A plugin's digest stands in for its version, as it does today.
"""

from typing import Any

_ALGORITHMS = """mrt zf mmse wmmse socp_precoder omp mo_altmin pe_altmin sdr_altmin dft_exhaustive dft_strongest dl_hbf
    hybrid_wmmse beam_scorer svd file lms nlms rls mvdr socp predictive_mvdr fc_dnn cnn lstm mbdl neural_mvdr bandit"""
_DATASETS = """rayleigh clustered uma umi rma cdl deepmimo o1_60 o1_60_replica o1_3p4 o1_3p5 o1_28 o1_140 i1_2p4 i1_2p5
    i3_2p4 i3_60 room file techtile kuleuven ctw2019"""
_METRICS = """sum_rate mmse_share min_rate sinr_loss spectral_efficiency adaptability sinr power ber_qpsk ber_16qam
    ber_64qam robustness perturbed_sinr nmse delta_nmse rate_loss convergence_50 convergence_50_share convergence_90
    convergence_90_share convergence_95 convergence_95_share convergence_99 convergence_99_share condition_number
    recovery beam_pattern latency throughput flops memory parameters fit_time"""
ALGORITHMS, DATASETS, METRICS = (frozenset(names.split()) for names in (_ALGORITHMS, _DATASETS, _METRICS))


def versions(code: dict[str, str], algo: str, settings: dict[str, Any], dataset: str) -> dict[str, str]:
    found = dict(code)
    members = [name.lower() for name in settings.get("arms", ())] if algo == "bandit" else []
    if ALGORITHMS.issuperset([algo, *members]):
        found = {"algo": "1", "dataset": code["dataset"]} | {f"member {name}": "1" for name in members}
    if dataset in DATASETS:
        found["dataset"] = "1"
    return found


def metric_versions(measured_by: dict[str, str]) -> dict[str, str]:
    return {name: "1" if name in METRICS else code for name, code in measured_by.items()}


def episodes_reported(task: dict[str, Any], split: str) -> int:
    """It was not stored. This is exact for a simulation, which validates on a fifth of its training episodes."""
    episodes = task["episodes"] / (task["folds"] or 1) if split == "test" else task["train_episodes"] / 5
    return min(round(float(episodes)), 10_000)
