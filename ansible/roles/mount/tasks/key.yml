---
- name: Issue a key
  delegate_to: "{{ cluster_found.admin }}"
  vars:
    key_name: "{{ mount_plan.name }}-{{ mount_keys | map(attribute='name') | map('regex_replace', '.*-', '') | map('int') | max | d(0) + 1 }}"
    # In memory, and root's alone.
    staging: /run/gabion-key-{{ mount_plan.name }}
  block:
    - name: Make the directory that the key is limited to
      ansible.builtin.command:
        argv: [gabion, mkdir, --parents, --config, "{{ cluster_admin_file }}", "{{ mount_plan.directory }}"]
      changed_when: true
      when: mount_plan.directory != '/'

    - name: Revoke the host's earlier keys
      ansible.builtin.command:
        argv: [gabion, key, revoke, --json, --config, "{{ cluster_admin_file }}", "{{ item }}"]
      loop: "{{ mount_keys | rejectattr('revoked') | map(attribute='name') | list }}"
      changed_when: true

    - name: Have the cluster admit a new key
      ansible.builtin.command:
        argv: >-
          {{ ['gabion', 'key', 'add', '--json', '--config', cluster_admin_file, staging, key_name]
             + (['--directory', mount_plan.directory] if mount_plan.directory != '/' else [])
             + (['--read-only'] if mount_plan.read_only else []) }}
      changed_when: true

    - name: Read the key
      ansible.builtin.slurp:
        src: "{{ staging }}/{{ key_name }}/secret.key"
      register: mount_key
      no_log: true

    - name: Leave no copy behind
      ansible.builtin.file:
        path: "{{ staging }}"
        state: absent

- name: Write the key
  ansible.builtin.command:
    argv: [bash, -c, "{{ lookup('file', 'put-secret.sh') }}", bash, "{{ mount_folder }}/secret.key", root, "0600"]
    stdin: "{{ mount_key.content | b64decode }}"
    stdin_add_newline: false
  register: mount_key_file
  changed_when: mount_key_file.stdout == 'changed'
  no_log: true
