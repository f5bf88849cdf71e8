# The runs behind `beambench reproduce adaptive`: a suite for each experiment.
known: # the paper's condition, at its speeds. A direct network reads the newest channel alone
  - dataset=clustered task.known_channel=true task.delay=0 task.speed_kmh=[0,3,60,120,500] task.snr_db=[0,5,20]
    metrics=[sinr,perturbed_sinr,ber_qpsk,ber_16qam,ber_64qam,condition_number,convergence_90,convergence_90_share]
    algo=lms,rls,mvdr,socp,mbdl
  - dataset=clustered task.known_channel=true task.delay=0 task.speed_kmh=[0,3,60,120,500] task.snr_db=[0,5,20]
    metrics=[sinr,perturbed_sinr,ber_qpsk,ber_16qam,ber_64qam,condition_number,convergence_90,convergence_90_share]
    algo=fc_dnn,cnn,lstm algo.history=1
genie: # the best weights for the true channel of the last slot
  - dataset=clustered task.known_channel=true metrics=[sinr,perturbed_sinr,convergence_90,convergence_90_share]
    algo=mvdr algo.channel_forgetting=0 algo.covariance_forgetting=0 algo.loading=1e-6
undelayed:
  - dataset=clustered task.delay=0 algo=lms,rls,mvdr,socp metrics=[sinr,perturbed_sinr]
recovery_undelayed:
  - dataset=clustered task.delay=0 task.slots=800 task.episodes=100 algo=lms,rls,mvdr,socp
    metrics=[convergence_90,convergence_90_share]

static:
  - dataset=clustered task.speed_kmh=[0] task.snr_db=[-5,0,5,10,15,20,25] algo=lms,rls,mvdr,socp,fc_dnn,cnn,lstm,mbdl
    metrics=[sinr,spectral_efficiency,ber_qpsk,ber_16qam,ber_64qam,condition_number]
moving: # as on the leaderboard
  - dataset=clustered algo=lms,rls,mvdr,socp,predictive_mvdr metrics=[sinr,perturbed_sinr,flops]
  - dataset=clustered algo=fc_dnn,cnn,lstm,mbdl,neural_mvdr fit_seed=0,1,2 metrics=[sinr,perturbed_sinr,flops]
  - dataset=clustered algo=mbdl algo.predictor=true fit_seed=0,1,2 metrics=[sinr,perturbed_sinr,flops]
moving_each_speed:
  - dataset=clustered task.speed_kmh=[3],[30],[60],[120],[250],[500] algo=lms,rls,mvdr,socp
    metrics=[sinr,perturbed_sinr]
recovery: # long episodes, or their end would cap how much slower one tracker can seem. They reuse the fits above
  - dataset=clustered task.slots=800 task.episodes=100 algo=lms,rls,mvdr,socp,fc_dnn,cnn,lstm,mbdl
    metrics=[convergence_90,convergence_99,convergence_90_share,convergence_99_share]
elsewhere: # as on the leaderboard
  - dataset=rayleigh,uma,room algo=lms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr metrics=[sinr]
  - dataset=rayleigh,uma,room algo=mbdl algo.predictor=true metrics=[sinr]
elsewhere_each_speed:
  - dataset=rayleigh,uma,room task.speed_kmh=[500] algo=lms,rls,mvdr,socp metrics=[]

stop_and_go: # as on the leaderboard
  - dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[15] task.speed_kmh=[0,500]
    algo=lms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl metrics=[sinr,flops]
  - dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[15] task.speed_kmh=[0,500]
    algo=bandit algo.arms=[mvdr,socp,rls,lms,mbdl,fc_dnn,cnn,lstm] algo.policy=thompson,leader metrics=[sinr,flops]
switching: # as on the leaderboard
  - dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
    algo=lms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl metrics=[sinr,flops]
  - dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
    algo=bandit algo.arms=[mvdr,socp,rls,lms,mbdl,fc_dnn,cnn,lstm] algo.policy=thompson,leader metrics=[sinr,flops]

# Only costs are read from these, and a network's do not depend on its training.
sizes:
  - dataset=clustered task.antennas=4,8,16,32,64,128 task.episodes=16 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] metrics=[flops,memory] algo=lms,rls,mvdr
  - dataset=clustered task.antennas=4,8,16,32,64,128 task.episodes=16 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] metrics=[flops,memory]
    algo=socp algo.channel_forgetting=0.3 algo.covariance_forgetting=0.5 algo.loading=1 algo.radius=0.1
  - dataset=clustered task.antennas=4,8,16,32,64,128 task.episodes=2 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] metrics=[flops,memory] algo=socp algo.solver=interior_point
  - dataset=clustered task.antennas=4,8,16,32,64,128 task.episodes=2 task.train_episodes=10 task.slots=30
    task.speed_kmh=[60] metrics=[flops,memory] algo=fc_dnn,cnn,lstm,mbdl algo.epochs=1
times: # `fit_seed` only repeats the jobs
  - fit_seed=range(3) dataset=clustered task.antennas=8,32 task.episodes=256 task.train_episodes=10 task.slots=4
    task.speed_kmh=[60] metrics=[throughput] algo=lms,rls,mvdr
  - fit_seed=range(3) dataset=clustered task.antennas=8,32 task.episodes=256 task.train_episodes=10 task.slots=4
    task.speed_kmh=[60] metrics=[throughput] algo=fc_dnn,cnn,lstm,mbdl algo.epochs=1
  - fit_seed=range(3) dataset=clustered task.antennas=8,32 task.episodes=256 task.train_episodes=10 task.slots=4
    task.speed_kmh=[60] metrics=[throughput] algo=socp algo.solver=newton,interior_point
    algo.channel_forgetting=0.3 algo.covariance_forgetting=0.5 algo.loading=1 algo.radius=0.1
  - fit_seed=range(3) dataset=clustered task.antennas=8,32 task.episodes=4 task.train_episodes=10 task.slots=4
    task.speed_kmh=[60] metrics=[throughput] algo=socp algo.solver=cvxpy
