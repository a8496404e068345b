---
# Set here, and not in an ansible.cfg, so that they hold from any working directory.
ansible_pipelining: true
ansible_python_interpreter: /usr/bin/python3

# The shared paths of the roles. These are no settings.
cluster_seed_file: /etc/gabion/cluster.seed
cluster_founded_file: /etc/gabion/cluster.founded
cluster_admin_file: /etc/gabion/admin/settings.toml
cluster_package_file: /var/cache/gabion/gabion.deb
