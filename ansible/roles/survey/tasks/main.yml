---
# Leaves `cluster_found`, with what the hosts have, and `cluster_status` and `cluster_client_keys`, with what the masters
# know. All that it may change is to start masters that are set up and stopped, if none leads.
- name: Look at each host
  ansible.builtin.command:
    argv: >-
      {{ ['bash', '-s', '--', cluster_plan.values() | selectattr('servers') | map(attribute='settings.address') | join(' ')]
         + [cluster_plan[item].mount.point | d('')] + cluster_plan[item].places | map(attribute='directory') | list }}
    stdin: "{{ lookup('file', 'survey.sh') }}"
  # The masters that --limit leaves out are asked too, for they hold the seed.
  loop: "{{ [inventory_hostname] + (groups.metamasters | difference(ansible_play_hosts) if inventory_hostname == ansible_play_hosts[0] else []) }}"
  delegate_to: "{{ item }}"
  register: survey_answers
  # It takes both to get past any_errors_fatal. The next tasks judge the failures.
  ignore_unreachable: true
  ignore_errors: true
  changed_when: false

- name: Judge what was found
  run_once: true
  block:
    - name: Put the answers together
      ansible.builtin.set_fact:
        cluster_found: "{{ lookup('template', 'found.json.j2', convert_data=false) | from_json }}"
        cluster_status: {masters: [], disks: []}
        cluster_client_keys: []

    - name: Refuse hosts that are not fit for this run
      ansible.builtin.fail:
        msg: "{{ problems }}"
      vars:
        problems: "{{ lookup('template', 'host_problems.j2', convert_data=false).splitlines() | map('trim') | select | list }}"
      when: problems | length > 0

    - name: Compare with the cluster
      ansible.builtin.include_tasks: cluster.yml
      when: not cluster_found.founding
