# The options of algo, dataset and task are the registered plugins, and their settings are those plugins' dataclasses.
defaults:
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - _self_

dataset:
  name: clustered

hydra:
  output_subdir: null # a job's only output is its record
  sweep:
    subdir: .
