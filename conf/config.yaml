# Each group's options are the registered plugins, and their settings are those plugins' dataclasses.
defaults:
  - algo: null
  - dataset: clustered
  - task: null # the algorithm's own
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - _self_

hydra:
  output_subdir: null # a job's only output is its record
  sweep:
    subdir: .
