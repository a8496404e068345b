---
# The start of every other playbook, which passes its `cluster_intent`. It refuses whatever the intent does not allow.
# By itself, it checks the inventory against the hosts and the cluster.
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  any_errors_fatal: true
  roles:
    - inventory

- name: Look at the hosts and the cluster
  hosts: metamasters:chunkservers:mounts
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - survey
