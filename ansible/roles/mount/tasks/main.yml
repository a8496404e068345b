---
- name: Make the mount's folder
  ansible.builtin.file:
    path: "{{ mount_folder }}"
    state: directory
    mode: "0700"

- name: Give this host a key of its own
  ansible.builtin.import_tasks: key.yml
  when: mount_needs_key

- name: Write the mount's settings
  ansible.builtin.template:
    src: client.toml.j2
    dest: "{{ mount_folder }}/settings.toml"
    mode: "0600"

- name: Write the mount's service
  ansible.builtin.template:
    src: gabion-mount.service.j2
    dest: /etc/systemd/system/{{ mount_unit }}
    mode: "0644"
  register: mount_service

- name: Start the mount
  ansible.builtin.systemd:
    name: "{{ mount_unit }}"
    enabled: true
    # A mount whose key was just revoked is of no more use.
    state: "{{ 'restarted' if mount_needs_key else 'started' }}"
    daemon_reload: "{{ mount_service.changed }}"
    # The service itself never gives up.
    no_block: true

- name: Wait for the mount
  ansible.builtin.import_tasks: renew.yml
