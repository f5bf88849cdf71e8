# The published link boards: Yu et al.'s size, and CDL-C with OFDM.
- task=link dataset=clustered dataset.array=planar dataset.user_array=planar
  task.antennas=144 task.user_antennas=36 task.streams=3 algo=svd,omp,mo_altmin,pe_altmin,sdr_altmin
- task=link dataset=clustered dataset.array=planar dataset.user_array=planar
  task.antennas=144 task.user_antennas=36 task.streams=3 algo=svd algo.water_filling=true
- task=link dataset=clustered dataset.array=planar dataset.user_array=planar
  task.antennas=144 task.user_antennas=36 task.streams=3 algo=omp algo.oversampling=4

- task=link dataset=cdl dataset.profile=C task.subcarriers=32 algo=svd,omp,mo_altmin,pe_altmin,sdr_altmin
- task=link dataset=cdl dataset.profile=C task.subcarriers=32 algo=svd algo.water_filling=true
- task=link dataset=cdl dataset.profile=C task.subcarriers=32 algo=omp algo.oversampling=4
