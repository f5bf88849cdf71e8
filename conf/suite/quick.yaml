# A small board for every task, in a minute or two.
- task=precoding task.episodes=500 algo=mrt,zf,mmse,wmmse,omp,mo_altmin,pe_altmin,sdr_altmin,dft_exhaustive,dft_strongest
- task=tracking task.episodes=100 algo=mvdr
