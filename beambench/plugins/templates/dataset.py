from dataclasses import dataclass

import beambench


@dataclass
class Example(beambench.Source):
    """Simulated: Rician fading about a path from broadside."""

    k_factor: float = 1.0  # a setting: dataset.k_factor=4

    def draw(self, request: beambench.Request) -> beambench.Channels:
        """Return [episode, slot, subcarrier, user, user_antenna, antenna]. Take all randomness from `request`."""
        scattered = request.random("fading").complex_normal(*request.shape)
        return beambench.Channels((self.k_factor**0.5 + scattered) / (self.k_factor + 1) ** 0.5)


@beambench.hookimpl
def beambench_channel_sources() -> dict[str, type]:
    return {"example": Example}
