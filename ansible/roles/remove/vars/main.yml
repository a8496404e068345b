---
remove_host: "{{ cluster_run.host }}"
remove_name: "{{ hostvars[remove_host].gabion_name | d(remove_host) if remove_host in groups.all else remove_host }}"
remove_plan: "{{ cluster_plan[remove_host] | d({}) }}"

remove_master: "{{ cluster_status.masters | selectattr('name', 'eq', remove_name ~ '-master') | list if remove_plan.master is undefined else [] }}"
remove_disks: >-
  {{ cluster_status.disks | selectattr('server', 'eq', remove_name ~ '-chunks')
     | rejectattr('address', 'in', remove_plan.places | d([]) | map(attribute='address') | list) | list }}
# A whole server goes by its name, which also ends its key.
remove_nodes: "{{ remove_disks | map(attribute='server' if remove_plan.chunks is undefined else 'address') | unique }}"
remove_keys: >-
  {{ cluster_client_keys | selectattr('name', 'match', (remove_name | regex_escape) ~ '-mount-[0-9]+$') | rejectattr('revoked')
     | map(attribute='name') | list if remove_plan.mount is undefined else [] }}
remove_parts: "{{ ['master', 'chunks', 'mount'] | reject('in', remove_plan) | list }}"
