"""What the tests of the link task, of delay and of phase shifters share."""

from dataclasses import dataclass

import beambench

HYBRIDS = ["omp", "mo_altmin", "pe_altmin", "sdr_altmin"]
SMALL = {"name": "link", "antennas": 8, "user_antennas": 4, "subcarriers": 3, "episodes": 12, "snr_db": [0, 10]}


def rates(algo, dataset="rayleigh", **task):
    """The headline of either task: [condition, episode]."""
    return next(iter(beambench.run(algo, dataset, task=task, metrics=[]).values.values()))


def link(algo, dataset="clustered", metrics=(), **task):
    """A small run's values by metric, each [condition, episode]."""
    return beambench.run(algo, dataset, task=SMALL | task, metrics=metrics).values


def efficiency(algo, dataset="clustered", **task):
    return link(algo, dataset, **task)["spectral_efficiency"]


def on(channel, algo, metrics=(), **task):
    """`link` on these very channels: [episode, subcarrier, user_antenna, antenna]."""

    @dataclass
    class Given(beambench.Source):
        def draw(self, request):
            return beambench.Channels(channel[request.episodes.start : request.episodes.stop, None, :, None])

    sizes = dict(zip(("episodes", "subcarriers", "user_antennas", "antennas"), channel.shape, strict=True))
    return link(algo, Given(), metrics, **sizes | task)


def designer(function, hardware="digital", **members):
    """A link algorithm from a function of the problem."""
    members |= {"hardware": hardware, "design": lambda _, problem: function(problem)}
    return dataclass(type("Mine", (beambench.LinkBeamformer,), members))()
