"""The fading parameters of each scenario, with and without a line of sight (Tables 7.5-2, 7.5-4 and 7.5-6 to 7.5-9)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from beambench_channels.tr38901.pathloss import Link, rural_breakpoint

Value = Tensor | float  # a tensor is [episode, user]


class Normal(NamedTuple):
    mean: Value
    deviation: Value
    decorrelation_m: float  # users this far apart are correlated by 1/e


class Clustering(NamedTuple):
    clusters: Value
    delay_scaling: Value  # r_τ
    azimuth_scaling: Value  # C_φ
    zenith_scaling: Value  # C_θ
    delay_ns: Value  # this and the next three: the spreads inside a cluster
    asd: Value
    asa: Value
    zsa: Value
    zod_offset: Value = 0.0


class State(NamedTuple):
    """The large-scale parameters, which are jointly normal, and the clusters' constants.

    Shadowing (sf, a gain) and the Rice factor (k) are in dB. The spreads of delay (ds) and of the azimuths
    and zeniths of departure and arrival (asd, asa, zsd, zsa) are log10 of seconds and of degrees.
    """

    normals: dict[str, Normal]
    correlations: tuple[tuple[float, ...], ...]  # below the diagonal: k with sf, then ds with sf and k, and so on
    clustering: Clustering


_NO_DIRECT_RAY = Normal(-math.inf, 0.0, 1.0)


def uma(link: Link) -> tuple[State, State]:
    """LOS and NLOS, as for every scenario."""
    f = math.log10(max(link.carrier_ghz, 6))
    zsd = -2.1 * link.distance / 1000 - 0.01 * (link.user_height - 1.5)
    delay_ns = max(0.25, 6.5622 - 3.4084 * f)
    exponent = (0.208 * f - 0.782) * link.distance.clamp_min(25).log10() - 0.13 * f + 2.03
    zod_offset = 7.66 * f - 5.96 - 10 ** (exponent - 0.07 * (link.user_height - 1.5))
    los = State(
        {
            "sf": Normal(0.0, 4.0, 37),
            "k": Normal(9.0, 3.5, 12),
            "ds": Normal(-7.067 - 0.0794 * f, 0.57 + 0.026 * f, 30),
            "asd": Normal(0.92, 0.31, 18),
            "asa": Normal(1.76, 0.19, 15),
            "zsd": Normal((zsd + 0.75).clamp_min(-0.5), 0.4, 15),
            "zsa": Normal(0.96, 0.15, 15),
        },
        ((0,), (-0.4, -0.4), (-0.5, 0, 0.4), (-0.5, -0.2, 0.8, 0), (0, 0, -0.2, 0.5, -0.3), (-0.8, 0, 0, 0, 0.4, 0)),
        Clustering(12, 2.5, 1.146, 1.104, delay_ns, asd=3.58, asa=11, zsa=7),
    )
    nlos = State(
        {
            "sf": Normal(0.0, 6.0, 50),
            "k": _NO_DIRECT_RAY,
            "ds": Normal(-6.47 - 0.134 * f, 0.39, 40),
            "asd": Normal(1.09, 0.44, 50),
            "asa": Normal(2.04 - 0.25 * f, 0.17 - 0.03 * f, 50),
            "zsd": Normal((zsd + 0.9).clamp_min(-0.5), 0.49, 50),
            "zsa": Normal(1.445 - 0.2856 * f, 0.17, 50),
        },
        ((0,), (-0.4, 0), (-0.6, 0, 0.4), (0, 0, 0.6, 0.4), (0, 0, -0.5, 0.5, 0), (-0.4, 0, 0, -0.1, 0, 0)),
        Clustering(20, 2.3, 1.289, 1.178, delay_ns, asd=1.8, asa=15, zsa=7, zod_offset=zod_offset),
    )
    return los, nlos


def umi(link: Link) -> tuple[State, State]:
    f, km = math.log10(1 + max(link.carrier_ghz, 2)), link.distance / 1000
    zod_offset = -(10 ** (3.3 - 1.5 * link.distance.clamp_min(10).log10()))
    los = State(
        {
            "sf": Normal(0.0, 4.0, 10),
            "k": Normal(9.0, 5.0, 15),
            "ds": Normal(-7.28 - 0.18 * f, 0.39, 7),
            "asd": Normal(1.21 - 0.05 * f, 0.29 + 0.08 * f, 8),
            "asa": Normal(1.66 - 0.07 * f, 0.26 + 0.021 * f, 8),
            "zsd": Normal((0.83 - 14.8 * km + 0.01 * abs(link.drop)).clamp_min(-0.21), 0.35, 12),
            "zsa": Normal(0.81 - 0.11 * f, 0.29 - 0.03 * f, 12),
        },
        ((0.5,), (-0.4, -0.7), (-0.5, -0.2, 0.5), (-0.4, -0.3, 0.8, 0.4), (0, 0, 0, 0.5, 0), (0, 0, 0.2, 0.3, 0, 0)),
        Clustering(12, 3.0, 1.146, 1.104, delay_ns=5, asd=3, asa=17, zsa=7),
    )
    nlos = State(
        {
            "sf": Normal(0.0, 7.82, 13),
            "k": _NO_DIRECT_RAY,
            "ds": Normal(-6.87 - 0.22 * f, 0.22 + 0.19 * f, 10),
            "asd": Normal(1.54 - 0.24 * f, 0.33 + 0.1 * f, 10),
            "asa": Normal(1.76 - 0.07 * f, 0.27 + 0.05 * f, 9),
            "zsd": Normal((0.2 - 3.1 * km + 0.01 * max(-link.drop, 0)).clamp_min(-0.5), 0.35, 10),
            "zsa": Normal(0.92 - 0.03 * f, 0.35 - 0.05 * f, 10),
        },
        ((0,), (-0.7, 0), (0, 0, 0), (-0.4, 0, 0.4, 0), (0, 0, -0.5, 0.5, 0), (0, 0, 0, 0.5, 0.2, 0)),
        Clustering(19, 2.1, 1.273, 1.184, delay_ns=11, asd=10, asa=22, zsa=7, zod_offset=zod_offset),
    )
    return los, nlos


def rma(link: Link) -> tuple[State, State]:
    km, raised = link.distance / 1000, 0.01 * (link.user_height - 1.5)
    zod_offset = ((31.5 / link.distance).atan() - (33.5 / link.distance).atan()).rad2deg()
    los = State(
        {
            "sf": Normal(0.0, torch.where(link.distance < rural_breakpoint(link), 4.0, 6.0), 37),
            "k": Normal(7.0, 4.0, 40),
            "ds": Normal(-7.49, 0.55, 50),
            "asd": Normal(0.9, 0.38, 25),
            "asa": Normal(1.52, 0.24, 35),
            "zsd": Normal((0.22 - 0.17 * km - raised).clamp_min(-1), 0.34, 15),
            "zsa": Normal(0.47, 0.4, 15),
        },
        (
            (0,),
            (-0.5, 0),
            (0, 0, 0),
            (0, 0, 0, 0),
            (0.01, 0, -0.05, 0.73, -0.2),
            (-0.17, -0.02, 0.27, -0.14, 0.24, -0.07),
        ),
        Clustering(11, 3.8, 1.123, 1.031, delay_ns=3.91, asd=2, asa=3, zsa=3),
    )
    nlos = State(
        {
            "sf": Normal(0.0, 8.0, 120),
            "k": _NO_DIRECT_RAY,
            "ds": Normal(-7.43, 0.48, 36),
            "asd": Normal(0.95, 0.45, 30),
            "asa": Normal(1.52, 0.13, 40),
            "zsd": Normal((0.28 - 0.19 * km - raised).clamp_min(-1), 0.3, 50),
            "zsa": Normal(0.58, 0.37, 50),
        },
        (
            (0,),
            (-0.5, 0),
            (0.6, 0, -0.4),
            (0, 0, 0, 0),
            (-0.04, 0, -0.1, 0.42, -0.18),
            (-0.25, 0, -0.4, -0.27, 0.26, -0.27),
        ),
        Clustering(10, 1.7, 1.09, 0.957, delay_ns=3.91, asd=2, asa=3, zsa=3, zod_offset=zod_offset),
    )
    return los, nlos
