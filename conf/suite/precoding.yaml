# The published precoding boards: eight datasets at 8 antennas, and one at 64. Fetch techtile first.
- task=precoding dataset=o1_60_replica,room,uma,umi,rma,clustered,rayleigh,techtile task.antennas=8
  algo=mrt,zf,mmse,wmmse,socp_precoder,omp,mo_altmin,pe_altmin,sdr_altmin,dft_exhaustive,dft_strongest,hybrid_wmmse,beam_scorer,dl_hbf
- task=precoding dataset=o1_60_replica,room,uma,umi,rma,clustered,rayleigh,techtile task.antennas=8
  algo=omp,mo_altmin,pe_altmin,sdr_altmin algo.baseband=mmse
- task=precoding dataset=o1_60_replica,clustered task.antennas=8 algo=beam_scorer,dl_hbf fit_seed=1,2
- task=precoding dataset=o1_60_replica,room,uma,umi,rma,clustered,rayleigh,techtile task.antennas=8
  algo=dl_hbf algo.best_effort=true
- task=precoding dataset=o1_60_replica,clustered task.antennas=8 algo=dl_hbf algo.best_effort=true fit_seed=1,2

- task=precoding dataset=clustered task.antennas=64 task.users=8
  algo=mrt,zf,mmse,wmmse,socp_precoder,omp,mo_altmin,pe_altmin,sdr_altmin,dft_strongest,hybrid_wmmse,beam_scorer
- task=precoding dataset=clustered task.antennas=64 task.users=8
  algo=omp,mo_altmin,pe_altmin,sdr_altmin algo.baseband=mmse
- task=precoding dataset=clustered task.antennas=64 task.users=8 algo=beam_scorer fit_seed=1,2
