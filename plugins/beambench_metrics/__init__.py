"""The built-in metrics."""

import beambench
from beambench_metrics import ber, costs, rates, sensitivity, traces, tracking


@beambench.hookimpl
def beambench_metrics() -> dict[str, type]:
    return {
        "sum_rate": rates.SumRate,
        "mmse_share": rates.MMSEShare,
        "min_rate": rates.MinRate,
        "sinr_loss": tracking.SINRLoss,
        "spectral_efficiency": rates.SpectralEfficiency,
        "adaptability": tracking.Adaptability,
        "sinr": rates.SINR,
        "power": rates.Power,
        "ber_qpsk": ber.BERQPSK,
        "ber_16qam": ber.BER16QAM,
        "ber_64qam": ber.BER64QAM,
        "robustness": sensitivity.Robustness,
        "perturbed_sinr": sensitivity.PerturbedSINR,
        "nmse": sensitivity.NMSE,
        "delta_nmse": sensitivity.DeltaNMSE,
        "rate_loss": sensitivity.RateLoss,
        **tracking.convergence_metrics(),
        "condition_number": tracking.ConditionNumber,
        "recovery": traces.Recovery,
        "beam_pattern": traces.BeamPattern,
        "latency": costs.Latency,
        "throughput": costs.Throughput,
        "flops": costs.FLOPs,
        "memory": costs.Memory,
        "parameters": costs.Parameters,
        "fit_time": costs.FitTime,
    }
