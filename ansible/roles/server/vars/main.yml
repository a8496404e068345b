---
server_known_addresses: "{{ (cluster_status.masters + cluster_status.disks) | map(attribute='address') | list }}"
server_absent_places: "{{ server.places | rejectattr('address', 'in', server_known_addresses) | list }}"
server_is_new: "{{ server_absent_places | length == server.places | length }}"
server_is_founder: "{{ cluster_found.founding and server.kind == 'metamaster' }}"
server_is_replaced: "{{ cluster_run.intent in ['replace-disk', 'replace-host'] and cluster_run.host == inventory_hostname }}"
server_had_settings: "{{ server.name in cluster_found.hosts[inventory_hostname].folders | map(attribute='name') }}"
