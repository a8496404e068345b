---
# Every master host holds the seed and the admin's key, so that any of them can stand in for the others.
- name: Share the seed
  when: not cluster_found.hosts[inventory_hostname].seed
  no_log: true
  block:
    - name: Read the seed
      ansible.builtin.slurp:
        src: "{{ cluster_seed_file }}"
      delegate_to: "{{ cluster_found.admin }}"
      register: metamaster_seed

    - name: Write the seed
      ansible.builtin.command:
        argv: [bash, -c, "{{ lookup('file', 'put-secret.sh') }}", bash, "{{ cluster_seed_file }}", root, "0600"]
        stdin: "{{ metamaster_seed.content | b64decode }}"
        stdin_add_newline: false
      register: metamaster_seed_file
      changed_when: metamaster_seed_file.stdout == 'changed'

- name: Make the admin's folder
  ansible.builtin.file:
    path: "{{ cluster_admin_file | dirname }}"
    state: directory
    mode: "0700"

- name: Write the admin's key
  ansible.builtin.command:
    argv: [bash, -c, "{{ lookup('file', 'put-secret.sh') }}", bash, "{{ cluster_admin_file | dirname }}/secret.key", root, "0600"]
    stdin: "{{ (keys_secrets.stdout | from_json)['keys'].admin.secret }}"
    stdin_add_newline: false
  register: metamaster_admin_key
  changed_when: metamaster_admin_key.stdout == 'changed'
  no_log: true

- name: Write the admin's settings
  ansible.builtin.template:
    src: client.toml.j2
    dest: "{{ cluster_admin_file }}"
    mode: "0600"

- name: Set up the master
  ansible.builtin.import_role:
    name: server
  vars:
    server: "{{ cluster_plan[inventory_hostname].master }}"

- name: Mark the cluster as founded
  when: not cluster_found.hosts[inventory_hostname].founded
  block:
    - name: Wait for a master to lead
      ansible.builtin.command:
        argv: [gabion, status, --json, --config, "{{ cluster_admin_file }}"]
      delegate_to: "{{ cluster_found.admin }}"
      register: metamaster_status
      until: (metamaster_status.stdout | from_json).leader | length > 0
      retries: 10
      delay: 1
      changed_when: false
      failed_when: false

    - name: Write the mark
      ansible.builtin.copy:
        content: "The cluster {{ cluster_keys.cluster }} exists, so the playbooks create none on this host.\n"
        dest: "{{ cluster_founded_file }}"
        mode: "0644"
