---
# Adds the masters, chunk servers, disks and mounts that the inventory has and the cluster lacks.
# Unlike site.yml, it never creates a cluster.
- name: Add what is new
  ansible.builtin.import_playbook: site.yml
  vars:
    cluster_intent: add-server
