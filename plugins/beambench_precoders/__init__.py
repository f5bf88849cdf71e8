"""The built-in precoders. Each is a function on tensors, with a thin dataclass around it."""

import beambench
from beambench_precoders import beam_scorer, codebook, dl_hbf, eigen, file, hybrid, hybrid_wmmse, linear, socp, wmmse


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {
        "mrt": linear.MRT,
        "zf": linear.ZF,
        "mmse": linear.MMSE,
        "wmmse": wmmse.WMMSE,
        "socp_precoder": socp.SOCPPrecoder,
        "omp": hybrid.OMP,
        "mo_altmin": hybrid.MOAltMin,
        "pe_altmin": hybrid.PEAltMin,
        "sdr_altmin": hybrid.SDRAltMin,
        "dft_exhaustive": codebook.DFTExhaustive,
        "dft_strongest": codebook.DFTStrongest,
        "dl_hbf": dl_hbf.DLHBF,
        "hybrid_wmmse": hybrid_wmmse.HybridWMMSE,
        "beam_scorer": beam_scorer.BeamScorer,
        "svd": eigen.SVD,
        "file": file.File,
    }
