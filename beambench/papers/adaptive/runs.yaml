# The runs behind `beambench reproduce adaptive`: a suite for each experiment.
static:
  - dataset=clustered task.speed_kmh=[0] task.snr_db=[-5,0,5,10,15,20,25] algo=lms,rls,mvdr,socp,fc_dnn,cnn,lstm,mbdl
    metrics=[sinr,spectral_efficiency,ber_qpsk,ber_16qam,ber_64qam,condition_number]
moving: # as on the leaderboard
  - dataset=clustered algo=lms,rls,mvdr,socp,predictive_mvdr metrics=[sinr,perturbed_sinr]
  - dataset=clustered algo=fc_dnn,cnn,lstm,mbdl fit_seed=0,1,2 metrics=[sinr,perturbed_sinr]
moving_each_speed:
  - dataset=clustered task.speed_kmh=[3],[30],[60],[120],[250],[500] algo=lms,rls,mvdr,socp
    metrics=[sinr,perturbed_sinr]
recovery: # long episodes, or their end would cap how much slower one tracker can seem. They reuse the fits above
  - dataset=clustered task.slots=800 task.episodes=100 algo=lms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl
    metrics=[convergence_50,convergence_90,convergence_99,convergence_50_share,convergence_90_share,convergence_99_share]
recovery_each_speed:
  - dataset=clustered task.slots=800 task.episodes=100 task.speed_kmh=[3] algo=lms,rls,mvdr,socp
    metrics=[convergence_50,convergence_90,convergence_99,convergence_50_share,convergence_90_share,convergence_99_share]
longer:
  - dataset=clustered algo=fc_dnn,cnn,lstm algo.epochs=40 metrics=[]
elsewhere: # as on the leaderboard
  - dataset=rayleigh,uma,room algo=lms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl metrics=[sinr]
elsewhere_each_speed:
  - dataset=rayleigh,uma,room task.speed_kmh=[500] algo=lms,rls,mvdr,socp metrics=[]
switching: # as on the leaderboard
  - dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15] metrics=[sinr]
    algo=lms,rls,mvdr,socp,fc_dnn,cnn,lstm,mbdl
  - dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15] metrics=[sinr]
    algo=bandit algo.arms=[mvdr,socp,rls,lms,mbdl,fc_dnn,cnn,lstm] algo.policy=thompson,leader

# Only costs are read from these, and a network's do not depend on its training.
sizes:
  - dataset=clustered task.antennas=4,8,16,32,64,128 task.episodes=16 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] algo=lms,rls,mvdr,fc_dnn,cnn,lstm,mbdl metrics=[flops,memory]
  - dataset=clustered task.antennas=4,8,16,32,64,128 task.episodes=16 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] metrics=[flops,memory]
    algo=socp algo.channel_forgetting=0.3 algo.covariance_forgetting=0.5 algo.loading=1 algo.radius=0.1
radii: # socp's Newton steps follow its radius
  - dataset=clustered task.antennas=64,128 task.episodes=16 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] metrics=[flops]
    algo=socp algo.channel_forgetting=0.3 algo.covariance_forgetting=0.5 algo.loading=1 algo.radius=0.003,0.3
times: # `fit_seed` only repeats the jobs
  - fit_seed=range(5) dataset=clustered task.antennas=8,32 task.episodes=16 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] algo=lms,rls,mvdr,socp,fc_dnn,cnn,lstm,mbdl metrics=[latency]
