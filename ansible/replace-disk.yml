---
# Puts a new, empty disk in the place of a dead one. Mount it on the same directory first.
#
#   -e gabion_host=HOST -e gabion_disk=DIRECTORY
- name: Stamp that directory, and restart its server
  ansible.builtin.import_playbook: site.yml
  vars:
    cluster_intent: replace-disk
