"""The built-in channel sources."""

import beambench
from beambench_channels import file, indoor, measured, o1, room, statistical, tr38901, traced


@beambench.hookimpl
def beambench_channel_sources() -> dict[str, type]:
    return {
        "rayleigh": statistical.Rayleigh,
        "clustered": statistical.Clustered,
        "uma": tr38901.UMa,
        "umi": tr38901.UMi,
        "rma": tr38901.RMa,
        "cdl": tr38901.CDL,
        "deepmimo": traced.DeepMIMO,
        "o1_60": o1.O1,
        "o1_60_replica": o1.O1Replica,
        "o1_3p4": o1.O1At3p4,
        "o1_3p5": o1.O1At3p5,
        "o1_28": o1.O1At28,
        "o1_140": o1.O1At140,
        "i1_2p4": indoor.I1At2p4,
        "i1_2p5": indoor.I1At2p5,
        "i3_2p4": indoor.I3At2p4,
        "i3_60": indoor.I3At60,
        "room": room.Room,
        "file": file.File,
        "techtile": measured.Techtile,
        "kuleuven": measured.KULeuven,
        "ctw2019": measured.CTW2019,
    }
