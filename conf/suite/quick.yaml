# A small board for every task on `clustered`, in a minute or two.
- task=precoding task.episodes=500 task.train_episodes=2000
  algo=mrt,zf,mmse,wmmse,socp_precoder,omp,mo_altmin,pe_altmin,sdr_altmin,dft_exhaustive,dft_strongest,hybrid_wmmse,beam_scorer
- task=tracking task.episodes=50 task.train_episodes=300 algo=lms,nlms,rls,mvdr,socp,predictive_mvdr
- task=link task.episodes=100 algo=svd,omp,mo_altmin,pe_altmin,sdr_altmin
