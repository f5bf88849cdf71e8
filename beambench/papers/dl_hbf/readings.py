"""The paper's figures and names, and ours that answer to them."""

import math
from collections.abc import Mapping

from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import Quantity, costs, greatest, least, reported, score
from beambench.report.rows import Row
from beambench.statistics import Estimate, Share

SPLITS = ("validation", "test")
ACCURACY = "accuracy (%)"
TABLE_2 = {  # on each split
    ACCURACY: (93.2, 91.6),
    "macro precision (%)": (91, 90),
    "macro recall (%)": (79, 71),
    "macro F1 (%)": (84, 79),
}
READINGS = {  # of what the paper leaves open, by their experiments. Claims are judged on the first
    "main": "random users, all paths",
    "strongest": "random users, strongest path",
    "consecutive": "consecutive users, all paths",
    "consecutive_strongest": "consecutive users, strongest path",
    "along": "random users, all paths, array along the street",
}
RIVALS = ("mo_altmin", "pe_altmin", "sdr_altmin", "omp")
OPTIMIZERS = ("adam", "rmsprop", "sgdm")
INPUTS = ("angle_real_imag", "abs_real_imag", "abs_angle")
CONVERGED_MO, SOLVED_SDR = "mo_altmin inner_steps=30", "sdr_altmin solver=cvxpy"  # nearest the paper's solvers
MILLISECONDS = {"omp": 0.25, "pe_altmin": 2.2, "dl_hbf": 4.2, CONVERGED_MO: 440, SOLVED_SDR: 3188}
_USUAL_ERROR = 0.1  # that of delta_nmse and rate_loss on a board with perfect CSI


def share(row: Row, split: str, name: str) -> Estimate:
    """A figure in % of the first fold's episodes. To the fits' interval it adds Agresti and Coull's for a share."""
    episodes, (value, ci95) = row.first.episodes_reported(split) * len(row.seeds), reported(row, split, name).estimate
    middle = (value / 100 * episodes + 2) / (episodes + 4)
    sampling = 196 * math.sqrt(middle * (1 - middle) / (episodes + 4))
    return Share(value, None if ci95 is None else math.hypot(ci95, sampling))


def accuracy(row: Row) -> Quantity:
    """On the validation episodes, as befits a choice of settings."""
    return reported(row, "validation", ACCURACY)


def rate_leads(rates: Mapping[str, Quantity]) -> dict[str, Quantity]:
    """The paper's order of rates, from the top. Each lead is positive where the order holds."""
    return {
        "mo_altmin over dl_hbf": rates["mo_altmin"] - rates["dl_hbf"],
        "dl_hbf over the best of pe_altmin, sdr_altmin and omp": rates["dl_hbf"]
        - greatest(rates[name] for name in ("pe_altmin", "sdr_altmin", "omp")),
        "the worse of pe_altmin and sdr_altmin over omp": least(rates[name] for name in ("pe_altmin", "sdr_altmin"))
        - rates["omp"],
    }


def mean_rates(experiment: Experiment) -> dict[str, Quantity]:
    return {row.label: score(row, "sum_rate") for row in experiment.rows}


def by_csi_error(experiments: Experiments) -> dict[float, dict[str, Row]]:
    """dl_hbf and its rivals, by the error at which their metrics were taken."""
    errors, names = experiments["errors"], ("dl_hbf", *RIVALS)
    rows = {error: {name: errors.row(name, csi_nmse=error) for name in names} for error in errors.values("csi_nmse")}
    rows[_USUAL_ERROR] = {name: experiments["main"].labelled[name] for name in names}
    return dict(sorted(rows.items()))


def robustness_lead(rows: Mapping[str, Row]) -> Quantity:
    """How far dl_hbf's ΔNMSE is below the lowest of its rivals'."""
    lead: Quantity = least(score(rows[name], "delta_nmse") for name in RIVALS) - score(rows["dl_hbf"], "delta_nmse")
    return lead


def cost(experiment: Experiment, name: str) -> dict[str, Estimate]:
    return {row.label: measured for row, measured in costs(experiment.rows, name).items()}
