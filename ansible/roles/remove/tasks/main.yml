---
- name: Take it out of the cluster
  run_once: true
  delegate_to: "{{ cluster_found.admin }}"
  block:
    - name: Refuse if the inventory still gives the host all that it has
      ansible.builtin.fail:
        msg: Take {{ remove_host }} out of a group, or put null in the place of one of its gabion_disks. Then run this again.
      when: >-
        remove_host in cluster_found.hosts and not remove_master and not remove_disks and not remove_keys
        and cluster_found.hosts[remove_host].folders | map(attribute='name') | map('regex_replace', '.*-', '') | intersect(remove_parts) | length == 0

    # All begin at once, or replicas would move from one of these disks to the next.
    - name: Take the disks out of service
      ansible.builtin.command:
        argv: [gabion, node, drain, --no-wait, --json, --config, "{{ cluster_admin_file }}", "{{ item }}"]
      loop: "{{ remove_nodes }}"
      changed_when: true

    # A dead disk has nothing to give. The cluster refuses to remove one that may have a chunk's last copy.
    - name: Wait until the replicas have moved elsewhere
      ansible.builtin.command:
        argv: [gabion, node, drain, --json, --config, "{{ cluster_admin_file }}", --timeout, "{{ seconds }}", "{{ item }}"]
      vars:
        seconds: "{{ cluster_plan[cluster_found.admin].settings.wait_seconds }}"
      loop: "{{ remove_disks | selectattr('up') | map(attribute='address') | list }}"
      changed_when: false

    - name: Remove the disks and the master
      ansible.builtin.command:
        argv: [gabion, node, remove, --json, --config, "{{ cluster_admin_file }}", "{{ item }}"]
      loop: "{{ remove_nodes + remove_master | map(attribute='name') | list }}"
      changed_when: true

    - name: Stop what was removed, and delete its keys and settings
      ansible.builtin.command:
        argv: "{{ ['bash', '-s', '--', remove_name] + remove_parts }}"
        stdin: "{{ lookup('file', 'retire.sh') }}"
      delegate_to: "{{ remove_host }}"
      register: remove_retired
      changed_when: remove_retired.stdout | d('') | length > 0
      # The host may be dead. It takes both to get past run_once.
      ignore_unreachable: true
      ignore_errors: true
      when: remove_host in groups.all

    - name: Revoke the mount's keys
      ansible.builtin.command:
        argv: [gabion, key, revoke, --json, --config, "{{ cluster_admin_file }}", "{{ item }}"]
      loop: "{{ remove_keys }}"
      changed_when: true

    - name: Say what is left to do
      ansible.builtin.debug:
        msg: "{{ remove_host }} was not cleaned up. Should it return, stop its services and empty its /etc/gabion."
      when: remove_retired.rc | d(1) != 0
