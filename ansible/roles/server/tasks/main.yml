---
# Sets up `server`, one of the servers in `cluster_plan`, and starts it. One that runs is left to the role restart.
# The survey has refused every empty directory that this run may not stamp.
- name: Make the folders of {{ server.kind }}
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: root
    group: "{{ item.group }}"
    mode: "{{ item.mode }}"
  loop:
    - {path: "{{ server.folder }}", group: gabion, mode: "0750"}
    - {path: "/etc/systemd/system/{{ server.unit }}.d", group: root, mode: "0755"}
  loop_control:
    label: "{{ item.path }}"

- name: Write the key and the token of {{ server.kind }}
  ansible.builtin.command:
    argv: [bash, -c, "{{ lookup('file', 'put-secret.sh') }}", bash, "{{ server.folder }}/{{ item }}", gabion, "0640"]
    stdin: "{{ secrets.token ~ '\n' if item == 'http.token' else secrets['keys'][server.name].secret }}"
    stdin_add_newline: false
  vars:
    secrets: "{{ keys_secrets.stdout | from_json }}"
  loop: [secret.key, http.token]
  register: server_secret
  changed_when: server_secret.stdout == 'changed'
  no_log: true

- name: Write the settings of {{ server.kind }}
  ansible.builtin.template:
    src: "{{ server.kind }}.toml.j2"
    dest: "{{ server.folder }}/settings.toml"
    owner: root
    group: gabion
    mode: "0640"
    validate: gabion init server --check %s

- name: Make the certificate of {{ server.kind }}
  ansible.builtin.command:
    argv: [gabion, init, http, --json, "{{ server.folder }}/settings.toml"]
  register: server_certificate
  changed_when: server_certificate.rc == 0 and (server_certificate.stdout | from_json).created | length > 0

- name: Give the certificate and its key to {{ server.kind }}
  ansible.builtin.file:
    path: "{{ server.folder }}/{{ item }}"
    owner: root
    group: gabion
    mode: "0640"
  loop: [http.crt, http.key]

- name: Open the sandbox for the directories of {{ server.kind }}
  ansible.builtin.template:
    src: directories.conf.j2
    dest: /etc/systemd/system/{{ server.unit }}.d/directories.conf
    mode: "0644"
  register: server_sandbox

- name: Stamp the new directories of {{ server.kind }}
  ansible.builtin.command:
    argv: "{{ ['bash', '-s', '--', server.folder ~ '/settings.toml'] + server.places | map(attribute='directory') | list }}"
    stdin: "{{ lookup('file', 'stamp.sh') }}"
  register: server_stamped
  changed_when: server_stamped.rc == 0 and (server_stamped.stdout | from_json).stamped > 0
  when: server_absent_places | length > 0 or server_is_replaced or not server_had_settings

- name: Have the cluster admit {{ server.kind }}
  ansible.builtin.command:
    argv:
      - gabion
      - node
      - add
      - --json
      - --config={{ cluster_admin_file }}
      - --public-key={{ cluster_keys['keys'][server.name].public }}
      - --{{ server.kind | replace('meta', '') }}={{ server.name }}={{ server.places | map(attribute='address') | join(',') }}
  delegate_to: "{{ cluster_found.admin }}"
  changed_when: true
  when: server_is_new and not server_is_founder

- name: Start {{ server.kind }}
  ansible.builtin.systemd:
    name: "{{ server.unit }}"
    enabled: true
    # A founder that an earlier run started may wait for masters that have changed since. It serves nobody yet.
    state: "{{ 'restarted' if server_is_founder else 'started' }}"
    daemon_reload: "{{ server_sandbox.changed }}"
