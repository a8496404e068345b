---
- name: Ask the masters
  run_once: true
  delegate_to: "{{ cluster_found.admin }}"
  block:
    - name: Ask for the status
      ansible.builtin.command:
        argv: [gabion, status, --json, --config, "{{ cluster_admin_file }}"]
      register: survey_first_status
      changed_when: false
      failed_when: not survey_first_status.stdout

    - name: Start the masters that are stopped
      ansible.builtin.systemd:
        name: "{{ cluster_plan[item].master.unit }}"
        state: started
      delegate_to: "{{ item }}"
      loop: "{{ cluster_found.startable }}"
      when: not (survey_first_status.stdout | from_json).leader

    - name: Wait for one to lead
      ansible.builtin.command:
        argv: [gabion, status, --json, --wait, "10", --config, "{{ cluster_admin_file }}"]
      register: survey_second_status
      changed_when: false
      failed_when: not survey_second_status.stdout
      when: not (survey_first_status.stdout | from_json).leader

    - name: Keep the status
      ansible.builtin.set_fact:
        cluster_status: "{{ survey_second_status.stdout | d(survey_first_status.stdout) | from_json }}"

    - name: Refuse a cluster without a quorum
      ansible.builtin.fail:
        msg: >-
          {{ ['No master leads, so nothing is stamped and no cluster is created. See "Lost quorum" in docs/operations.md.']
             + cluster_status.problems | map(attribute='text') | list }}
      when: not cluster_status.leader

    - name: Ask for the cluster's id
      ansible.builtin.command:
        argv: [gabion, init, keys, "{{ cluster_seed_file }}"]
      register: survey_identity
      changed_when: false

    - name: Ask for the keys of the clients
      ansible.builtin.command:
        argv: [gabion, key, list, --json, --config, "{{ cluster_admin_file }}"]
      register: survey_keys
      changed_when: false

    - name: Keep the keys
      ansible.builtin.set_fact:
        cluster_client_keys: "{{ (survey_keys.stdout | from_json)['keys'] | selectattr('role', 'eq', 'client') | list }}"

    - name: Refuse what differs from the cluster
      ansible.builtin.fail:
        msg: "{{ problems }}"
      vars:
        problems: "{{ lookup('template', 'cluster_problems.j2', convert_data=false).splitlines() | map('trim') | select | unique }}"
      when: problems | length > 0
