---
# Sets up a host that was reinstalled or replaced. Disks that still have their data are kept, and empty ones are stamped.
#
#   -e gabion_host=HOST
- name: Stamp its empty directories, and start its servers
  ansible.builtin.import_playbook: site.yml
  vars:
    cluster_intent: replace-host
