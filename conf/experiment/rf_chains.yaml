# @package _global_
# How many RF chains a hybrid precoder needs: 32 antennas serve 4 users with 4 to 8 chains.
defaults:
  - override /dataset: clustered

task:
  antennas: 32
  users: 4
  episodes: 500

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algo: omp,pe_altmin,hybrid_wmmse
      task.rf_chains: 4,6,8
