---
# Installs this clone's package, or gabion_package, and restarts the servers of one host at a time.
# It changes no settings, and leaves the mounts running.
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml
  vars:
    cluster_intent: upgrade

- name: Find the package
  hosts: metamasters:chunkservers:mounts
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Find or build it
      ansible.builtin.import_role:
        name: package
        tasks_from: find

- name: Upgrade the servers, one host at a time
  hosts: metamasters:chunkservers
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Install the package
      ansible.builtin.import_role:
        name: package
        tasks_from: install
    - name: Restart the servers
      ansible.builtin.import_role:
        name: restart

- name: Upgrade the hosts that only mount
  hosts: mounts:!metamasters:!chunkservers
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Install the package
      ansible.builtin.import_role:
        name: package
        tasks_from: install

- name: Wait for the cluster
  hosts: metamasters:chunkservers:mounts
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Wait for health
      ansible.builtin.import_role:
        name: health
    - name: Look at the mounts
      ansible.builtin.import_role:
        name: mount
        tasks_from: renew
      when: cluster_plan[inventory_hostname].mount is defined
    - name: Report
      ansible.builtin.import_role:
        name: summary
