"""The paper's figures and names, and ours that answer to them."""

import math

from beambench.papers.experiments import Experiments
from beambench.papers.quantities import Quantity, costs, reported
from beambench.report.rows import Row
from beambench.statistics import Estimate

SPLITS = ("validation", "test")
ACCURACY = "accuracy (%)"
TABLE_2 = {  # on each split
    ACCURACY: (93.2, 91.6),
    "macro precision (%)": (91, 90),
    "macro recall (%)": (79, 71),
    "macro F1 (%)": (84, 79),
}
AXES = ("across", "along")  # the street
RIVALS = ("mo_altmin", "pe_altmin", "sdr_altmin", "omp")
OPTIMIZERS = ("adam", "rmsprop", "sgdm")
INPUTS = ("angle_real_imag", "abs_real_imag", "abs_angle")
MILLISECONDS = {"omp": 0.25, "pe_altmin": 2.2, "dl_hbf": 4.2, "mo_altmin": 440, "sdr_altmin solver=cvxpy": 3188}


def share(row: Row, split: str, name: str) -> Estimate:
    """A figure in % of the first fold's episodes. To the fits' interval it adds Agresti and Coull's for a share."""
    episodes, (value, ci95) = row.first.episodes_reported(split) * len(row.seeds), reported(row, split, name).estimate
    middle = (value / 100 * episodes + 2) / (episodes + 4)
    sampling = 196 * math.sqrt(middle * (1 - middle) / (episodes + 4))
    return Estimate(value, None if ci95 is None else math.hypot(ci95, sampling))


def accuracy(row: Row) -> Quantity:
    """On the validation episodes, as befits a choice of settings."""
    return reported(row, "validation", ACCURACY)


def latencies(experiments: Experiments) -> dict[str, Estimate]:
    return {row.label: time for row, time in costs(experiments["times"].rows, "latency").items()}
