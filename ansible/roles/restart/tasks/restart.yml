---
- name: Ask the cluster
  when: not settings.allow_downtime | bool
  block:
    - name: Wait until the cluster can do without these servers
      ansible.builtin.command:
        argv: "{{ ['gabion', 'node', 'ok-to-stop', '--json', '--config', cluster_admin_file] + servers | map(attribute='name') | list }}"
      delegate_to: "{{ cluster_found.admin }}"
      register: restart_verdict
      until: restart_verdict.rc == 0 or restart_verdict.attempts > settings.wait_seconds | int // 2
      retries: "{{ settings.wait_seconds | int // 2 + 1 }}"
      delay: 2
      changed_when: false
      failed_when: false

    - name: Refuse to stop servers that the cluster needs
      ansible.builtin.fail:
        msg: >-
          {{ ['It is not safe to stop ' ~ servers | map(attribute='name') | join(' and ') ~ ', so this host and the later ones are not restarted.']
             + ((restart_verdict.stdout | from_json).reasons if restart_verdict.stdout else [restart_verdict.stderr])
             + ['Mend that and run this again, or accept that callers wait, with -e gabion_allow_downtime=true.'] }}
      when: restart_verdict.rc != 0

- name: Restart the servers
  ansible.builtin.systemd:
    name: "{{ item.unit }}"
    state: restarted
    daemon_reload: true
  loop: "{{ servers }}"
  loop_control:
    label: "{{ item.name }}"

# The masters' word alone would not do: for a moment, they take the old process for alive.
- name: Wait until the new processes serve
  ansible.builtin.uri:
    url: "{{ item.probe }}"
    # The request goes to this host, and carries no secret.
    validate_certs: false
    use_proxy: false
  loop: "{{ servers }}"
  loop_control:
    label: "{{ item.name }}"
  register: restart_probe
  until: restart_probe.status == 200
  retries: "{{ settings.wait_seconds | int // 2 + 1 }}"
  delay: 2

- name: Wait until the cluster has them back
  ansible.builtin.import_role:
    name: health
    tasks_from: servers
