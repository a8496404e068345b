---
- name: Wait for the servers of these hosts
  run_once: true
  block:
    - name: Wait until the masters vote and the disks are up
      ansible.builtin.command:
        argv: [gabion, status, --json, --config, "{{ cluster_admin_file }}"]
      delegate_to: "{{ cluster_found.admin }}"
      register: health_answer
      until: health_missing | length == 0 or health_answer.attempts >= health_tries | int
      retries: "{{ health_tries }}"
      delay: 3
      changed_when: false
      failed_when: not health_answer.stdout

    - name: Stop, since some do not work
      ansible.builtin.fail:
        msg: >-
          {{ ['Nothing serves at ' ~ health_missing | join(', ') ~ '. On that host, see: journalctl -u "gabion-*"']
             + health_status.problems | map(attribute='text') | list }}
      when: health_missing | length > 0
