"""The built-in trackers."""

import beambench
from beambench_trackers import mvdr


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {
        "mvdr": mvdr.MVDR,
    }
