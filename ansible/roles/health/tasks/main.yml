---
- name: Wait for the servers
  ansible.builtin.import_tasks: servers.yml

# The status cannot tell, since disks connect to the masters and not the other way.
- name: Check that each host reaches each server
  ansible.builtin.command:
    argv: "{{ ['bash', '-s', '--'] + health_addresses }}"
    stdin: "{{ lookup('file', 'reach.sh') }}"
  changed_when: false

- name: Wait for the cluster
  run_once: true
  block:
    # What --limit leaves out may be down, and waiting does not mend a full cluster.
    - name: Wait for health
      ansible.builtin.command:
        argv: [gabion, status, --json, --config, "{{ cluster_admin_file }}", --wait, "{{ seconds }}"]
      vars:
        hopeful: "{{ cluster_plan | difference(ansible_play_hosts) | length == 0 and 'full' not in health_status.problems | map(attribute='kind') }}"
        seconds: "{{ cluster_plan[inventory_hostname].settings.wait_seconds if hopeful else 0 }}"
      delegate_to: "{{ cluster_found.admin }}"
      register: health_verdict
      changed_when: false
      failed_when: not health_verdict.stdout

    - name: Keep the status
      ansible.builtin.set_fact:
        cluster_status: "{{ health_verdict.stdout | from_json }}"

    # Repair goes on by itself, and can take hours. The summary tells of it.
    - name: Stop, since the cluster is not healthy
      ansible.builtin.fail:
        msg: "{{ cluster_status.problems | map(attribute='text') | list }}"
      when: >-
        cluster_status.health == 'unavailable' or cluster_plan | difference(ansible_play_hosts) | length == 0
        and cluster_status.problems | rejectattr('kind', 'in', ['repairing', 'full']) | list | length > 0
