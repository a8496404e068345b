---
# Installs the package where there is none. Only upgrade.yml replaces one.
- name: Find the package
  ansible.builtin.import_tasks: find.yml
  when: ansible_play_hosts | map('extract', cluster_found.hosts) | rejectattr('version') | list | length > 0

- name: Install the package
  ansible.builtin.import_tasks: install.yml
  when: not cluster_found.hosts[inventory_hostname].version
