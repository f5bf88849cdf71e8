"""The built-in channel sources."""

import beambench
from beambench_channels import file, o1, statistical, traced


@beambench.hookimpl
def beambench_channel_sources() -> dict[str, type]:
    return {
        "rayleigh": statistical.Rayleigh,
        "clustered": statistical.Clustered,
        "deepmimo": traced.DeepMIMO,
        "o1_60": o1.O1,
        "o1_60_replica": o1.O1Replica,
        "file": file.File,
    }
