---
# Leaves `mount_is_stale`. Between two mounts a program would find no files, so only gabion_remount allows a new one.
- name: Wait until the mount serves
  ansible.builtin.command:
    argv: [bash, -s, --, "{{ mount_unit }}"]
    stdin: "{{ lookup('file', 'await.sh') }}"
  changed_when: false
  # An upgrade leaves a stopped mount as it is.
  when: cluster_run.intent != 'upgrade'

- name: See whether it runs an older program or older settings
  ansible.builtin.command:
    argv: [bash, -s, --, "{{ mount_unit }}", "{{ mount_folder }}"]
    stdin: "{{ lookup('file', 'stale.sh') }}"
  register: mount_stale
  changed_when: false

- name: Mount it again, if that is allowed and no file is open
  ansible.builtin.command:
    argv: [bash, -s, --, "{{ mount_unit }}"]
    stdin: "{{ lookup('file', 'remount.sh') }}"
  register: mount_again
  changed_when: mount_again.stdout == 'remounted'
  when: mount_stale.stdout | length > 0 and cluster_plan[inventory_hostname].settings.remount | bool

- name: Wait until the new mount serves  # noqa: no-handler
  ansible.builtin.command:
    argv: [bash, -s, --, "{{ mount_unit }}"]
    stdin: "{{ lookup('file', 'await.sh') }}"
  changed_when: false
  when: mount_again is changed

- name: Keep that for the summary
  ansible.builtin.set_fact:
    mount_is_stale: "{{ mount_stale.stdout | length > 0 and mount_again is not changed }}"
