---
health_addresses: "{{ ansible_play_batch | map('extract', cluster_plan, 'places') | flatten | map(attribute='address') | list }}"
health_tries: "{{ cluster_plan[inventory_hostname].settings.wait_seconds | int // 3 + 1 }}"

# These read the latest answer.
health_status: "{{ health_answer.stdout | from_json }}"
health_working: "{{ (health_status.masters | selectattr('voting') | list + health_status.disks) | selectattr('up') | map(attribute='address') | list }}"
health_missing: "{{ health_addresses | difference(health_working) }}"
