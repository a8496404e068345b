---
# Leaves `cluster_keys`, with the cluster's id and the public keys, and `keys_secrets`, which only no_log tasks may use.
- name: Derive the keys from the seed
  run_once: true
  delegate_to: "{{ cluster_found.admin }}"
  vars:
    names: "{{ ['admin'] + cluster_plan.values() | map(attribute='servers') | flatten | map(attribute='name') | list }}"
  block:
    - name: Derive the public keys, and make the seed of a new cluster
      ansible.builtin.command:
        argv: "{{ ['gabion', 'init', 'keys', cluster_seed_file] + names + (['--create'] if cluster_found.founding else []) }}"
      register: keys_public
      changed_when: keys_public.rc == 0 and (keys_public.stdout | from_json).created

    - name: Keep the public keys
      ansible.builtin.set_fact:
        cluster_keys: "{{ keys_public.stdout | from_json }}"

    - name: Derive the secret keys and the token
      ansible.builtin.command:
        argv: "{{ ['gabion', 'init', 'keys', '--secrets', cluster_seed_file] + names }}"
      register: keys_secrets
      changed_when: false
      no_log: true
