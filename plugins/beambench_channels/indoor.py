"""DeepMIMO's indoor scenarios."""

from dataclasses import dataclass

from beambench_channels.traced import Preset


@dataclass
class I1At2p4(Preset):
    """Ray-traced: DeepMIMO's indoor scenario I1 at 2.4 GHz. Fetch it first."""

    hosted = "i1_2p4"


@dataclass
class I1At2p5(Preset):
    """Ray-traced: DeepMIMO's indoor scenario I1 at 2.5 GHz. Fetch it first."""

    hosted = "i1_2p5"


@dataclass
class I3At2p4(Preset):
    """Ray-traced: DeepMIMO's indoor scenario I3 at 2.4 GHz. Fetch it first."""

    hosted = "i3_2p4"


@dataclass
class I3At60(Preset):
    """Ray-traced: DeepMIMO's indoor scenario I3 at 60 GHz. Fetch it first."""

    hosted = "i3_60"
