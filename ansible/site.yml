---
# Makes the hosts match the inventory. On new hosts, this creates the cluster.
- name: Prepare
  ansible.builtin.import_playbook: prepare.yml

- name: Install the package, and derive the keys
  hosts: metamasters:chunkservers:mounts
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - package
    - keys

- name: Set up the masters
  hosts: metamasters
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - metamaster

- name: Set up the chunk servers
  hosts: chunkservers
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - chunkserver

- name: Restart the servers whose settings have changed, one host at a time
  hosts: metamasters:chunkservers
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - restart

- name: Wait for the cluster, and mount it
  hosts: metamasters:chunkservers:mounts
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - health
    - role: mount
      when: cluster_plan[inventory_hostname].mount is defined
    - summary
