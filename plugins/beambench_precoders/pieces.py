"""Many examples a piece at a time, since posing them makes several copies."""

from collections.abc import Iterator
from dataclasses import replace

import beambench

_ENTRIES = 2**21  # of the channels, or of the gains between the users


def pieces(examples: beambench.Examples) -> Iterator[beambench.Examples]:
    """In order. Each episode keeps its random numbers."""
    count, users, antennas = examples.channel.shape
    size = max(1, _ENTRIES // (users * max(users, antennas)))
    for part in (slice(start, start + size) for start in range(0, count, size)):
        yield replace(
            examples, channel=examples.channel[part], later=examples.later[part], episodes=examples.episodes[part]
        )
