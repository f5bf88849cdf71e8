# Every algorithm from 4 to 256 antennas, on few episodes, to see how its cost grows.
- task=precoding task.antennas=4,8,64,256 task.episodes=200 task.train_episodes=500
  algo=mrt,zf,mmse,wmmse,socp_precoder,omp,mo_altmin,pe_altmin,sdr_altmin,dft_exhaustive,dft_strongest,dl_hbf,hybrid_wmmse,beam_scorer
- task=link task.antennas=4,8,64,256 task.episodes=50 algo=svd,omp,mo_altmin,pe_altmin,sdr_altmin
- task=tracking task.antennas=4,8,64,256 task.episodes=8 task.train_episodes=40 task.speed_kmh=60
  algo=lms,nlms,rls,mvdr,socp,predictive_mvdr,fc_dnn,cnn,lstm,mbdl,neural_mvdr,bandit
