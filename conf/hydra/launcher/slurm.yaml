# One Slurm job for each run: hydra/launcher=slurm hydra.launcher.partition=NAME
defaults:
  - submitit_slurm

name: beambench
cpus_per_task: 2
mem_gb: 4
timeout_min: 120
array_parallelism: 64
setup:
  - export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK MKL_NUM_THREADS=$SLURM_CPUS_PER_TASK
  - export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK # Slurm 22.05 does not pass it on to srun
