---
# For a play with `serial: 1`.
- name: Look for servers that run an older program or older settings
  ansible.builtin.command:
    argv: "{{ ['bash', '-s', '--'] + servers | map(attribute='unit') | zip(servers | map(attribute='folder')) | flatten }}"
    stdin: "{{ lookup('file', 'stale.sh') }}"
  vars:
    servers: "{{ cluster_plan[inventory_hostname].servers }}"
  register: restart_stale
  changed_when: false

- name: Restart them
  ansible.builtin.include_tasks: restart.yml
  vars:
    servers: "{{ cluster_plan[inventory_hostname].servers | selectattr('unit', 'in', restart_stale.stdout_lines) | list }}"
    settings: "{{ cluster_plan[inventory_hostname].settings }}"
  when: restart_stale.stdout_lines | length > 0
