---
- name: Install the package, unless the host has this very one
  when: cluster_found.hosts[inventory_hostname].package != cluster_package.checksum
  block:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ cluster_package.path }}"
        # With the slash, the folders are made.
        dest: "{{ cluster_package_file | dirname }}/incoming/"
        mode: "0644"
        directory_mode: "0755"
      register: package_copy
      diff: false

    # The apt module needs python3-apt, and passes over a file whose version is installed.
    - name: Install the package
      ansible.builtin.command:
        argv: [bash, -s, --, "{{ package_copy.dest }}", "{{ cluster_package_file }}"]
        stdin: "{{ lookup('file', 'install.sh') }}"
      changed_when: true
