"""The kinds of metric, and the counter of floating-point operations."""

from beambench.metrics.base import Call, Cost, Measure, Metric, Points, Ratio, Trace, Workload
from beambench.metrics.flops import count_flops, stays_in_torch

__all__ = ["Call", "Cost", "Measure", "Metric", "Points", "Ratio", "Trace", "Workload", "count_flops", "stays_in_torch"]
