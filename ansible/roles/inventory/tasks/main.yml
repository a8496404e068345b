---
# Connects to no host. Leaves `cluster_run`, with what this run is to do, and `cluster_plan`, with what each host is to run.
- name: Read the inventory
  run_once: true
  block:
    - name: Fill in the defaults
      ansible.builtin.set_fact:
        inventory_settings: "{{ lookup('template', 'settings.json.j2', convert_data=false) | from_json }}"
        cluster_run:
          intent: "{{ cluster_intent | d('site') }}"
          host: "{{ gabion_host | d('') }}"
          disks: "{{ [gabion_disk | d([])] | flatten }}"

    - name: Refuse a faulty inventory
      ansible.builtin.fail:
        msg: "{{ problems }}"
      vars:
        problems: "{{ lookup('template', 'problems.j2', convert_data=false).splitlines() | map('trim') | select | unique }}"
      when: problems | length > 0

    - name: Plan the servers and mounts
      ansible.builtin.set_fact:
        cluster_plan: "{{ lookup('template', 'plan.json.j2', convert_data=false) | from_json }}"

    - name: Refuse what two would share
      ansible.builtin.fail:
        msg: "{{ problems }}"
      vars:
        problems: "{{ lookup('template', 'clashes.j2', convert_data=false).splitlines() | map('trim') | select | unique }}"
      when: problems | length > 0
