---
# Takes out of the cluster what the inventory no longer gives a host: its master, chunk server, disks or mount.
#
#   -e gabion_host=HOST
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml
  vars:
    cluster_intent: remove-server

- name: Drain and remove
  hosts: metamasters:chunkservers:mounts
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - remove

- name: Bring the settings of the others up to date
  ansible.builtin.import_playbook: site.yml
  vars:
    cluster_intent: add-server
