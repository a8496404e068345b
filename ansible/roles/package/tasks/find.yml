---
# Leaves `cluster_package`, with the `path` and `checksum` of a file on this machine.
- name: Choose the package
  run_once: true
  vars:
    given: "{{ cluster_plan[inventory_hostname].settings.package }}"
    # A host that joins gets what the cluster runs, whichever commit this clone is at.
    from_cluster: "{{ cluster_run.intent != 'upgrade' and cluster_found.hosts[cluster_found.admin].package | length > 0 }}"
    # Ansible removes this folder when it ends.
    fetched: "{{ lookup('config', 'DEFAULT_LOCAL_TMP') }}/gabion.deb"
  block:
    - name: Fetch the package that the cluster runs
      ansible.builtin.fetch:
        src: "{{ cluster_package_file }}"
        dest: "{{ fetched }}"
        flat: true
      delegate_to: "{{ cluster_found.admin }}"
      become: false
      changed_when: false
      when: from_cluster

    - name: Build the package from this clone, which takes some minutes the first time
      ansible.builtin.command:
        argv: ["{{ role_path }}/../../../scripts/package"]
      delegate_to: localhost
      become: false
      register: package_built
      changed_when: false
      when: not from_cluster and not given

    - name: Take its checksum
      ansible.builtin.stat:
        path: "{{ fetched if from_cluster else given or package_built.stdout }}"
        checksum_algorithm: sha256
        follow: true
        get_attributes: false
        get_mime: false
      delegate_to: localhost
      become: false
      register: package_file

    - name: Keep its name
      ansible.builtin.set_fact:
        cluster_package: "{{ package_file.stat }}"
