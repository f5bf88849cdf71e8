"""Many examples a piece at a time, since turning them into problems makes several copies."""

from collections.abc import Iterator
from dataclasses import replace

import beambench

_ENTRIES = 2**21  # of the channels, or of the gains between the users


def pieces(examples: beambench.Examples) -> Iterator[beambench.Examples]:
    """Yield the examples in consecutive pieces. Each episode keeps its random numbers."""
    count, users, antennas = examples.channel.shape
    size = max(1, _ENTRIES // (users * max(users, antennas)))
    for start in range(0, count, size):
        part = slice(start, start + size)
        yield replace(
            examples, channel=examples.channel[part], later=examples.later[part], episodes=examples.episodes[part]
        )
