"""One batch under one condition, as metrics see it: the truth, and what the algorithm made of it."""

from beambench.randomness import Random
from beambench.tasks.precoding.problem import Examples, Outcome, Precoder


class Trial:
    """`outcome` is the run under the board's settings; `variant` gives others, each computed once."""

    def __init__(self, algorithm: Precoder, truth: Examples, snr_db: float) -> None:
        self._algorithm, self._truth = algorithm, truth
        self._outcomes: dict[float, Outcome] = {}
        self.channel = truth.channel  # [episode, user, antenna]
        self.snr_db, self.csi_nmse = snr_db, truth.csi_nmse
        self.noise: float = 10 ** (-snr_db / 10)
        self.outcome = self.variant(csi_nmse=self.csi_nmse)

    def random(self, purpose: str) -> Random:
        """Random numbers that are the same for every algorithm and condition."""
        return Random((*self._truth.key, "metric", purpose), self._truth.episodes)

    def variant(self, *, csi_nmse: float) -> Outcome:
        if csi_nmse not in self._outcomes:
            self._outcomes[csi_nmse] = self._truth.achieved(self._algorithm, self.snr_db, csi_nmse)
        return self._outcomes[csi_nmse]
