"""The built-in trackers."""

import beambench
from beambench_trackers import lms, mvdr, rls, socp
from beambench_trackers.bandit.tracker import Bandit


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {
        "lms": lms.LMS,
        "nlms": lms.NLMS,
        "rls": rls.RLS,
        "mvdr": mvdr.MVDR,
        "socp": socp.SOCP,
        "bandit": Bandit,
    }
