# Every precoder on the simulated datasets.
- task=precoding dataset=rayleigh,clustered,uma,umi,rma,room,o1_60_replica
  algo=mrt,zf,mmse,wmmse,socp_precoder,omp,mo_altmin,pe_altmin,sdr_altmin,dft_exhaustive,dft_strongest,dl_hbf,hybrid_wmmse,beam_scorer
- task=precoding dataset=rayleigh,clustered,uma,umi,rma,room,o1_60_replica
  algo=omp,mo_altmin,pe_altmin,sdr_altmin algo.baseband=mmse
