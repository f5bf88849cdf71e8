"""What every algorithm has, whatever its task."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from torch import Tensor, nn

Hardware = Literal["digital", "fully_connected", "partially_connected"]
"""An algorithm's class of hardware: `digital`, `fully_connected` or `partially_connected`."""


class Hybrid(NamedTuple):
    """A precoder in two stages. The non-zero entries of `analog` have modulus 1/√antennas."""

    analog: Tensor  # [batch, antenna, rf_chain]
    baseband: Tensor  # [batch, rf_chain, stream]; in a link, [batch, subcarrier, rf_chain, stream]


class Fitted(NamedTuple):
    """Marks an instance that beambench has trained or tuned."""

    name: str
    dataset: str
    folded: bool  # under task.folds
    setup: object
    tuned: tuple[str, ...]  # the settings that the search chose


class Beamformer:
    """Base of all algorithms. A subclass is a dataclass whose fields are its settings.

    The harness calls `prepare`, then `fit` or `restore`, tunes any `tunable` settings, calls the task's own
    method, and `report` last.
    """

    version: ClassVar[int]  # raise it when the same settings give other answers. Without one, every edit counts
    tasks: ClassVar[tuple[str, ...]] = ()  # the first is the default
    hardware: ClassVar[Hardware] = "digital"
    precomputed: ClassVar[bool] = False  # it only looks its answers up, so it has no costs to measure

    members: Mapping[str, "Beamformer"] = {}  # set by the harness: those that it `uses`, prepared and fitted
    _fitted: Fitted | None = None

    def uses(self) -> Sequence[str]:
        """The names of registered algorithms that this one is built from."""
        return ()

    def prepare(self, setup: Any) -> None:
        """Build what depends on the sizes, or raise `UnsupportedError` with the reason."""

    def fit(self, train: Any, validation: Any) -> Mapping[str, list[float]] | None:
        """Learn from examples. Curves that it returns, such as the loss by epoch, go into the record."""
        return None

    def state(self) -> dict[str, Tensor]:
        """All that `fit` learned, for the cache. Without this method, every run fits again."""
        return {}

    def restore(self, state: dict[str, Tensor]) -> None:
        """Take back what `state` returned, in place of a `fit`."""
        raise NotImplementedError(f"{type(self).__name__} has state() but no restore()")

    def report(self, examples: Any) -> Mapping[str, float]:
        """The algorithm's own figures, shown beside the scores and never ranked."""
        return {}

    def defines(self, method: str) -> bool:
        """Whether the algorithm has its own version of one of the methods above."""
        return getattr(type(self), method) is not getattr(Beamformer, method)


class Precomputed(Beamformer):
    """Answers that were computed elsewhere, from the problems of `beambench export`."""

    precomputed = True

    def exported_settings(self) -> str | None:
        """The export's `settings`, if the answers hold them. The job takes those that the user does not give."""
        return None

    def conjugates(self) -> Mapping[str, Beamformer]:
        """Copies that conjugate part of each answer, by that part's name. A note tells if one scores far higher."""
        return {}


def leaves(value: object) -> Iterator[object]:
    """All that an algorithm keeps in its attributes, networks and containers, each thing once."""
    return (part for part in _parts(value) if not isinstance(part, Beamformer | nn.Module | dict | list | tuple))


def networks(algorithm: Beamformer) -> Iterator[nn.Module]:
    return (part for part in _parts(algorithm) if isinstance(part, nn.Module))


def _parts(value: object) -> Iterator[object]:
    seen, waiting = set(), [value]
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Beamformer | nn.Module):
            waiting.append(vars(value))
        elif isinstance(value, dict | list | tuple):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        yield value
