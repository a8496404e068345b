---
- name: Report
  run_once: true
  block:
    - name: Say how the cluster is, and where its page is
      ansible.builtin.debug:
        msg: "{{ lookup('template', 'summary.j2', convert_data=false).splitlines() | select | list }}"
