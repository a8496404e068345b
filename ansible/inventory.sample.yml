---
# Three hosts that each run a master and a chunk server, and two that mount the cluster on /mnt/gabion.
# Only the three groups are required. docs/deployment.md lists every setting.
metamasters:
  hosts:
    store[1:3].example.org:

chunkservers:
  hosts:
    store[1:3].example.org:
      # Where each disk is mounted. Without this, chunks go to /var/lib/gabion/chunks.
      # gabion_disks: [/srv/disk1, /srv/disk2]

mounts:
  hosts:
    app1.example.org:
    app2.example.org:
      # This host's key can only read, and sees only this directory.
      gabion_mount_directory: /published
      gabion_mount_read_only: true
