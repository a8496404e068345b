# A Prometheus that watches one Gabion cluster. docs/monitoring.md explains the two files that it names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: gabion
    scheme: https
    authorization:
      credentials_file: gabion.token
    tls_config:
      ca_file: gabion.crt
    static_configs:
      - targets: [store1:7480, store2:7480, store3:7480, store1:7481, store2:7481, store3:7481]
