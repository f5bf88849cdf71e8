"""The built-in trackers."""

import beambench
from beambench_trackers import learned, lms, mvdr, predictive, rls, socp
from beambench_trackers.bandit.tracker import Bandit


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {
        "lms": lms.LMS,
        "nlms": lms.NLMS,
        "rls": rls.RLS,
        "mvdr": mvdr.MVDR,
        "socp": socp.SOCP,
        "predictive_mvdr": predictive.PredictiveMVDR,
        "fc_dnn": learned.FCDNN,
        "cnn": learned.CNN,
        "lstm": learned.LSTM,
        "mbdl": learned.MBDL,
        "neural_mvdr": learned.NeuralMVDR,
        "bandit": Bandit,
    }
