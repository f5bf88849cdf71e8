"""Mohamed, Aljuaid and Koubeisi: deep learning against traditional algorithms for adaptive beamforming."""
