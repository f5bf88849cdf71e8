# What a launcher composes for each job. The job's own settings wait in the sweep's folder, composed already.
defaults:
  - override hydra/help: null
  - override hydra/hydra_help: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - _self_

hydra:
  output_subdir: null # a job's only output is its record
  job:
    name: beambench
  sweep:
    subdir: .
