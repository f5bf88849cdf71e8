"""The channel models of 3GPP TR 38.901 V19.2. Clause, step and table numbers in this package are the TR's."""

from beambench_channels.tr38901.sources import CDL, RMa, UMa, UMi

__all__ = ["CDL", "RMa", "UMa", "UMi"]
