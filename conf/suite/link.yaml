# Every link algorithm at Yu et al.'s size, and on CDL-C with OFDM.
- task=link dataset=clustered dataset.array=planar dataset.user_array=planar
  task.antennas=144 task.user_antennas=36 task.streams=3 algo=svd,omp,mo_altmin,pe_altmin,sdr_altmin
- task=link dataset=cdl dataset.profile=C task.subcarriers=32 algo=svd,omp,mo_altmin,pe_altmin,sdr_altmin
