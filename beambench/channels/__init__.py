"""What datasets are built from: sources, arrays, rays, recordings and file readers."""

from beambench.channels.arrays import Array, ArrayAxis
from beambench.channels.formats import read_arrays
from beambench.channels.formats.stored import Stored, reading
from beambench.channels.loader import Loader
from beambench.channels.rays import Rays, RaySource, synthesise
from beambench.channels.recording import Recording
from beambench.channels.slabs import AxisName
from beambench.channels.source import Channels, Description, Motion, Request, Sizes, Source, Split, SplitSize, shuffled
from beambench.common.digests import file_digest
from beambench.common.errors import unknown
from beambench.common.files import data_folder
from beambench.common.randomness import Random

__all__ = [
    "Array",
    "ArrayAxis",
    "AxisName",
    "Channels",
    "Description",
    "Loader",
    "Motion",
    "Random",
    "RaySource",
    "Rays",
    "Recording",
    "Request",
    "Sizes",
    "Source",
    "Split",
    "SplitSize",
    "Stored",
    "data_folder",
    "file_digest",
    "read_arrays",
    "reading",
    "shuffled",
    "synthesise",
    "unknown",
]
