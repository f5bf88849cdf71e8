# What every command's settings start from. The options of algo, dataset and task are the plugins: each is a node in
# Hydra's ConfigStore, made from its dataclass. So is `options`, which holds seed, device, out and the like.
defaults:
  - options
  - algo: null
  - dataset: clustered
  - task: null # the algorithm's
  - override hydra/help: null # these only slow composing down
  - override hydra/hydra_help: null
  - override hydra/hydra_logging: null
  - override hydra/job_logging: null
  - _self_

time_limit: null # seconds for each job
array_size: 1000 # by default, Slurm takes arrays of 1,001 jobs, and 10,000 jobs in all
