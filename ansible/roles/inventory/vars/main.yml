---
# Each is set in the inventory as gabion_NAME. They are one table, and no role defaults, because the plan also needs the
# values of hosts that --limit leaves out. A null stands for a default that depends on the host.
inventory_defaults:
  address: null
  name: null
  listen: null
  rack: ""
  master_directory: /var/lib/gabion/master
  disks: [/var/lib/gabion/chunks]
  capacity: ""
  master_port: 7400
  disk_port: 7401
  page_port: 7480
  metrics_port: 7481
  tuning: {}
  mountpoint: /mnt/gabion
  mount_directory: /
  mount_read_only: false
  mount_options: [allow_other]
  package: ""
  wait_seconds: 600
  allow_downtime: false
  remount: false
  host: ""
  disk: ""

inventory_members: "{{ (groups.metamasters | d([]) + groups.chunkservers | d([]) + groups.mounts | d([])) | unique }}"
