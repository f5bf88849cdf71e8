"""Deep learning approach for hybrid beamforming design in MU-MISO mmWave systems."""
