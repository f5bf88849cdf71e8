"""Clusters' delays, powers and angles: drawn (steps 5 to 7 of clause 7.5), or those of a delay line (clause 7.7)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from beambench.channels import Random
from beambench.linalg import phasor
from beambench_channels.tr38901.largescale import LargeScale
from beambench_channels.tr38901.profiles import Profile
from beambench_channels.tr38901.tables import Clustering

_SHADOWING_DB = 3.0  # of each cluster
_WEAKEST_DB = -25.0  # a cluster this far below the strongest is dropped


class Clusters(NamedTuple):
    """Angles are in degrees, along an axis in the order of `beambench.Rays`. An absent cluster has power 0."""

    power: Tensor  # [episode, user, cluster]
    delay: Tensor  # [episode, user, cluster], in seconds after the first
    delay_width: Tensor  # [episode, user, cluster]: 0 unless it splits into sub-clusters
    angles: Tensor  # [episode, user, 4, cluster]
    widths: Tensor  # [episode, user, 4]
    direct: Tensor  # [episode, user]: the complex amplitude of a direct ray
    direct_angles: Tensor  # [episode, user, 4]


def from_db(decibels: Tensor) -> Tensor:
    return (decibels * (math.log(10) / 10)).exp()


def drawn(
    scale: LargeScale, clustering: Clustering, most: int, sight: Tensor, direct_phase: Tensor, random: Random
) -> Clusters:
    """`most` clusters of total power 1, less those dropped. `sight` [episode, user, 4] is the line of sight."""
    count, r, azimuth_scaling, zenith_scaling, delay_ns, asd, asa, zsa, zod_offset = map(torch.as_tensor, clustering)
    shape, los, rice = (sight.shape[1], most), scale.rice_db.isfinite(), from_db(scale.rice_db)

    def for_los(*coefficients: float) -> Tensor:
        """A cubic in the Rice factor, which keeps a spread as it was drawn when the direct ray is added."""
        cubic = torch.stack([c * scale.rice_db**degree for degree, c in enumerate(coefficients)]).sum(0)
        return cubic.where(los, 1.0)

    present = torch.arange(most) < count[..., None]
    waits = -(1 - random.uniform(*shape)).log().where(present, -math.inf)
    waits = waits.sort().values
    waits = (waits - waits[..., :1]).where(present, 0.0)  # in units of r·DS
    delay = waits * (r * scale.delay_spread / for_los(0.7705, -0.0433, 0.0002, 0.000017))[..., None]

    power = (waits * (1 - r[..., None])).exp() * from_db(_SHADOWING_DB * random.normal(*shape)) * present
    power = power / (power.sum(-1) * (1 + rice))[..., None]
    strongest = power.topk(2).values
    split = power >= strongest[..., 1:]
    power = power * (power >= strongest[..., :1] * 10 ** (_WEAKEST_DB / 10))

    # The weaker a cluster, the further from the line of sight. The direct ray counts as part of the first.
    direct_power, seen = rice / (1 + rice), power.clamp_min(1e-30)
    seen[..., 0] += direct_power
    depth = (seen.amax(-1, keepdim=True) / seen).log()
    azimuth = depth.sqrt() * (2 / 1.4 / (azimuth_scaling * for_los(1.1035, -0.028, -0.002, 0.0001)))[..., None]
    zenith = depth / (zenith_scaling * for_los(1.3086, 0.0339, -0.0077, 0.0002))[..., None]
    signs = 0.5 - random.uniform(shape[0], 4, most)
    offsets = torch.stack([azimuth, zenith, azimuth, zenith], -2).copysign(signs) + random.normal(shape[0], 4, most) / 7
    offsets = offsets - offsets[..., :1] * los[..., None, None]
    angles = sight[..., None] + offsets * torch.stack([scale.asd, scale.zsd, scale.asa, scale.zsa], -1)[..., None]
    angles[:, :, 1] += zod_offset[..., None]

    widths = torch.stack([asd, scale.cluster_zsd, asa, zsa], -1)
    direct = direct_power.sqrt() * phasor(direct_phase)
    return Clusters(power, delay, split * (1e-9 * delay_ns[..., None]), angles, widths, direct, sight)


def delay_line(profile: Profile, delay_spread: float, turn: Tensor, direct_phase: Tensor) -> Clusters:
    """A profile's clusters, of total power 1. Both ends' azimuths are shifted by `turn` [episode, user] degrees."""
    table, direct_power = turn.new_tensor(profile.clusters).T, 10 ** (profile.direct_db / 10)
    power, shape = from_db(table[1]), (*turn.shape, -1)
    total = power.sum() + direct_power
    delay = (table[0] * delay_spread).expand(shape)
    angles = table[2:] + turn[..., None, None] * turn.new_tensor([1, 0, 1, 0])[:, None]
    widths = turn.new_tensor(profile.widths).expand(shape)
    direct = (direct_power / total).sqrt() * phasor(direct_phase)
    return Clusters((power / total).expand(shape), delay, 0 * delay, angles, widths, direct, angles[..., 0])
