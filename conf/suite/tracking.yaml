# Every tracker on four simulated datasets.
- task=tracking dataset=rayleigh,clustered,uma,room
  algo=lms,nlms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr,bandit
