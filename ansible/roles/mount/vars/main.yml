---
mount_plan: "{{ cluster_plan[inventory_hostname].mount }}"
mount_folder: /etc/gabion/mount
mount_unit: gabion-mount.service

# The keys of one host are numbered, for a revoked key keeps its name.
mount_keys: "{{ cluster_client_keys | selectattr('name', 'match', (mount_plan.name | regex_escape) ~ '-[0-9]+$') | list }}"
# The survey has refused a key that is revoked or has other limits.
mount_needs_key: >-
  {{ not cluster_found.hosts[inventory_hostname].mount_key or cluster_run.intent == 'replace-host' and cluster_run.host == inventory_hostname }}
