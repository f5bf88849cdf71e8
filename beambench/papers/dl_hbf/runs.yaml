# The runs behind `beambench reproduce dl_hbf`: a suite for each experiment.
across: # the array across the street, as on the leaderboard
  - dataset=o1_60 algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest metrics=[throughput]
  - dataset=o1_60 algo=dl_hbf fit_seed=0,1,2 metrics=[parameters]
along:
  - dataset=o1_60 dataset.array_axis=y algo=mmse,mo_altmin,pe_altmin,sdr_altmin,omp,dft_exhaustive,dft_strongest metrics=[]
  - dataset=o1_60 dataset.array_axis=y algo=dl_hbf fit_seed=0,1,2 metrics=[]
baseband: # as on the leaderboard
  - dataset=o1_60 algo=mo_altmin,pe_altmin,sdr_altmin,omp algo.baseband=mmse metrics=[]
optimizers:
  - dataset=o1_60 algo=dl_hbf algo.optimizer=adam,rmsprop,sgdm fit_seed=0,1,2 metrics=[]
inputs:
  - dataset=o1_60 algo=dl_hbf algo.inputs=angle_real_imag,abs_real_imag,abs_angle fit_seed=0,1,2 metrics=[]
grid:
  - dataset=o1_60 algo=dl_hbf algo.learning_rate=0.0001,0.001,0.01,0.1 algo.dropout=0.2,0.3,0.5 metrics=[]
readings: # others than ours of what the paper leaves open, and more data
  - dataset=o1_60 algo=dl_hbf metrics=[]
  - dataset=o1_60 algo=dl_hbf metrics=[] task.normalize=dataset
  - dataset=o1_60 algo=dl_hbf metrics=[] algo.noisy_share=0
  - dataset=o1_60 algo=dl_hbf metrics=[] algo.label_snr_db=-10
  - dataset=o1_60 algo=dl_hbf metrics=[] task.train_episodes=100000 algo.epochs=15
errors:
  - dataset=o1_60 algo=dl_hbf,mo_altmin,pe_altmin,sdr_altmin,omp task.csi_nmse=0.01,0.03,0.1,0.3
    metrics=[delta_nmse,rate_loss]

# Only times are read from these. A network's does not depend on its training, and `fit_seed` only repeats the jobs.
times:
  - fit_seed=range(5) dataset=o1_60 task.episodes=100 task.train_episodes=100 task.snr_db=[10] metrics=[latency]
    algo=dl_hbf,mo_altmin,pe_altmin,sdr_altmin,omp
  - fit_seed=range(5) dataset=o1_60 task.episodes=100 task.train_episodes=100 task.snr_db=[10] metrics=[latency]
    algo=sdr_altmin algo.solver=cvxpy
chains:
  - fit_seed=range(5) dataset=o1_60 task.episodes=100 task.train_episodes=100 task.snr_db=[10] metrics=[latency]
    task.antennas=16 task.users=2,4,6,8 algo=dl_hbf,mo_altmin,pe_altmin,omp
