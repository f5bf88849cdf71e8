"""Networks that read the running means of ĥ and Q, with memories tuned as MVDR's are."""

from dataclasses import dataclass

from torch import Tensor

import beambench
from beambench.algorithms import assign, tune
from beambench_trackers.estimation import exponential_mean
from beambench_trackers.learned.base import Learned
from beambench_trackers.mvdr import FORGETTING, MVDR, Forgetting
from beambench_trackers.predictive import Memory


@dataclass
class Averaging(Learned):
    """A fit for each candidate memory would multiply the training time, so MVDR stands in during the search."""

    channel_forgetting: Forgetting = beambench.tunable(0.3, FORGETTING)
    covariance_forgetting: Forgetting = beambench.tunable(0.5, FORGETTING)

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        channel = exponential_mean(past.get("channel"), estimate, self.channel_forgetting, index)
        covariance = exponential_mean(past.get("covariance"), interference, self.covariance_forgetting, index)
        return {"channel": channel, "covariance": covariance} | self.network.hear(past, channel, covariance, index)

    def fit(self, train: beambench.Episodes, validation: beambench.Episodes) -> dict[str, list[float]]:
        proxy = MVDR(self.channel_forgetting, self.covariance_forgetting)
        tuned = tune(proxy, lambda: validation.loss(proxy))
        del tuned["loading"]
        # Each is its setting's only candidate, so that it is recorded as tuned and not searched again.
        assign(self, {name: beambench.tunable(value, ()) for name, value in tuned.items()})
        return super().fit(train, validation)
