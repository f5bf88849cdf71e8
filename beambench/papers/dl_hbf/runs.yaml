# The runs behind `beambench reproduce dl_hbf`: a suite for each experiment.
main: # as on the leaderboard
  - dataset=o1_60 algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest metrics=[delta_nmse,rate_loss]
  - dataset=o1_60 algo=dl_hbf algo.best_effort=false,true fit_seed=0,1,2 metrics=[delta_nmse,rate_loss,parameters]
baseband:
  - dataset=o1_60 algo=mo_altmin,pe_altmin,sdr_altmin,omp algo.baseband=mmse metrics=[delta_nmse]

# Other readings of what the paper leaves open.
strongest:
  - dataset=o1_60 dataset.max_paths=1 metrics=[delta_nmse]
    algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest
  - dataset=o1_60 dataset.max_paths=1 metrics=[delta_nmse] algo=dl_hbf fit_seed=0,1,2
consecutive:
  - dataset=o1_60 dataset.grouping=consecutive metrics=[delta_nmse]
    algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest
  - dataset=o1_60 dataset.grouping=consecutive metrics=[delta_nmse] algo=dl_hbf fit_seed=0,1,2
consecutive_strongest:
  - dataset=o1_60 dataset.grouping=consecutive dataset.max_paths=1 metrics=[delta_nmse]
    algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest
  - dataset=o1_60 dataset.grouping=consecutive dataset.max_paths=1 metrics=[delta_nmse] algo=dl_hbf fit_seed=0,1,2
along:
  - dataset=o1_60 dataset.array_axis=y metrics=[delta_nmse]
    algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest
  - dataset=o1_60 dataset.array_axis=y metrics=[delta_nmse] algo=dl_hbf fit_seed=0,1,2

errors: # the main runs give an error of 0.1
  - dataset=o1_60 algo=dl_hbf,mo_altmin,pe_altmin,sdr_altmin,omp task.csi_nmse=0.01,0.3 metrics=[delta_nmse,rate_loss]
optimizers:
  - dataset=o1_60 algo=dl_hbf algo.optimizer=adam,rmsprop,sgdm fit_seed=0,1,2 metrics=[]
inputs:
  - dataset=o1_60 algo=dl_hbf algo.inputs=angle_real_imag,abs_real_imag,abs_angle fit_seed=0,1,2 metrics=[]
grid:
  - dataset=o1_60 algo=dl_hbf algo.learning_rate=0.0001,0.001,0.1 algo.dropout=0.2,0.3,0.5 metrics=[]
variations: # our other choices
  - dataset=o1_60 algo=dl_hbf metrics=[] task.normalize=dataset
  - dataset=o1_60 algo=dl_hbf metrics=[] algo.noisy_share=0
  - dataset=o1_60 algo=dl_hbf metrics=[] algo.label_snr_db=-10

# Only costs are read from these. A network's do not depend on its training, and `fit_seed` only repeats the jobs.
costs:
  - fit_seed=range(5) dataset=o1_60 task.train_episodes=100 task.snr_db=[10] metrics=[throughput,flops]
    algo=mmse,dft_exhaustive,dft_strongest
  - fit_seed=range(5) dataset=o1_60 task.train_episodes=100 task.snr_db=[10] metrics=[throughput,flops]
    algo=dl_hbf algo.best_effort=false,true
  - fit_seed=range(5) dataset=o1_60 task.train_episodes=100 task.snr_db=[10] metrics=[throughput,flops]
    algo=mo_altmin,pe_altmin,sdr_altmin,omp
  - fit_seed=range(5) dataset=o1_60 task.train_episodes=100 task.snr_db=[10] metrics=[throughput,flops]
    algo=pe_altmin algo.baseband=mmse
  - fit_seed=range(5) dataset=o1_60 task.train_episodes=100 task.snr_db=[10] metrics=[throughput,flops]
    algo=mo_altmin algo.inner_steps=30
  - fit_seed=range(5) dataset=o1_60 task.episodes=8 task.snr_db=[10] metrics=[throughput,flops]
    algo=sdr_altmin algo.solver=cvxpy
chains:
  - fit_seed=range(5) dataset=o1_60 task.episodes=256 task.train_episodes=50 task.snr_db=[10] metrics=[throughput,flops]
    task.antennas=16 task.users=2 task.rf_chains=2,4,6,8 algo=dl_hbf,mo_altmin,pe_altmin,omp
