# The published overall rankings. Never edit one: when one of its boards changes, add its next version.
# `settings` are the task's that a record lists as changed. Each dataset has its version, and the rest of its identity.
- &precoding
  name: classic precoding
  version: 1
  task: precoding
  task_version: 1
  settings: {antennas: 8, users: 4, rf_chains: 4, episodes: 2000, train_episodes: 10000}
  datasets: &eight
    clustered:
      {version: 1, clusters: 3, cluster_rays: 1, spread_deg: 0, sector_deg: 90, unit_power: false, two_sided: false}
    o1_60_replica: {version: 1}
    rayleigh: {version: 1}
    rma: {version: 1}
    room: {version: 1}
    techtile: &techtile {version: 1, file: 82cfc7a1036a49cb, split: [0.7, 0.15, 0.15]}
    uma: {version: 1}
    umi: {version: 1}
- <<: *precoding
  version: 2
  datasets: {<<: *eight, o1_60_replica: {version: 2}, room: {version: 2}, techtile: {<<: *techtile, version: 2}}

- &tracking
  name: classic tracking
  version: 1
  task: tracking
  task_version: 1
  settings: {antennas: 8, users: 3, speed_kmh: [3, 30, 60, 120, 250, 500], slot_ms: 0.125, slots: 100, warmup: 20,
             episodes: 256, train_episodes: 10000}
  datasets: &four
    clustered:
      {version: 1, clusters: 1, cluster_rays: 8, spread_deg: 10, sector_deg: 60, unit_power: true, two_sided: false}
    rayleigh: {version: 1}
    room: {version: 1}
    uma: {version: 1}
- <<: *tracking
  version: 2
  datasets: {<<: *four, room: {version: 2}}
