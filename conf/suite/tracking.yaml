# The published tracking boards: four datasets, and long episodes whose speed and SNR switch.
- task=tracking dataset=clustered,rayleigh,uma,room
  algo=lms,nlms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr,bandit
- task=tracking dataset=clustered algo=fc_dnn,cnn,lstm,mbdl,neural_mvdr fit_seed=1,2

- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
  algo=lms,nlms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr,bandit
- task=tracking dataset=clustered task.slots=2000 task.regime_slots=200 task.episodes=100 task.snr_db=[-5,5,15]
  algo=bandit algo.arms=[mvdr,socp,rls,lms,mbdl,fc_dnn,cnn,lstm] algo.policy=thompson,leader
