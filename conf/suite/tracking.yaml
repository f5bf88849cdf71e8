# The published tracking boards: four datasets, and long episodes whose speed and SNR switch.
- task=tracking dataset=clustered,rayleigh,uma,room
  algo=lms,nlms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr,bandit
- task=tracking dataset=clustered,rayleigh,uma,room algo=mbdl algo.predictor=true
- task=tracking dataset=clustered algo=fc_dnn,cnn,lstm,mbdl,neural_mvdr fit_seed=1,2
- task=tracking dataset=clustered algo=mbdl algo.predictor=true fit_seed=1,2

- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
  algo=lms,nlms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr,bandit
- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
  algo=mbdl algo.predictor=true
- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
  algo=bandit algo.arms=[mvdr,socp,rls,lms,mbdl,fc_dnn,cnn,lstm] algo.policy=thompson,leader metrics=[sinr,flops]

# Users stop and go, so that the best arm should change with the context. At rest a solver should beat a direct network,
# which only approximates the inverse. At 500 km/h the network should win, since it can predict and a solver cannot.
# At 15 dB noise hides neither effect. With no speed between, each arm is best for about half of the time.
- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[15]
  task.speed_kmh=[0,500] algo=lms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl metrics=[sinr,flops]
- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[15]
  task.speed_kmh=[0,500] algo=bandit algo.arms=[mvdr,socp,rls,lms,mbdl,fc_dnn,cnn,lstm] algo.policy=thompson,leader
  metrics=[sinr,flops]
