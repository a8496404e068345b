---
- name: Set up the chunk server
  ansible.builtin.import_role:
    name: server
  vars:
    server: "{{ cluster_plan[inventory_hostname].chunks }}"
