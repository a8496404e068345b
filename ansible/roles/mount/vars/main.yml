---
mount_plan: "{{ cluster_plan[inventory_hostname].mount }}"
mount_folder: /etc/gabion/mount
mount_unit: gabion-mount.service

# The keys of one host are numbered, for a revoked key keeps its name.
mount_keys: "{{ cluster_client_keys | selectattr('name', 'match', (mount_plan.name | regex_escape) ~ '-[0-9]+$') | list }}"
mount_needs_key: >-
  {{ cluster_found.hosts[inventory_hostname].mount_key not in
     cluster_client_keys | rejectattr('revoked') | selectattr('directory', 'eq', mount_plan.directory)
     | selectattr('read_only', 'eq', mount_plan.read_only) | map(attribute='public_key') }}
