# For `promtool test rules`, which scripts/test-alerts runs.
# A run of zeros is written 0+0xN, since 0xN would be a hexadecimal number.
rule_files:
  - ../../packaging/prometheus/alerts.yml

tests:
  - name: a healthy cluster raises nothing, even when its leader changes
    interval: 1m
    input_series:
      - {series: 'up{job="gabion",instance="a"}', values: 1 1 0 1x30}
      - {series: 'up{job="gabion",instance="b"}', values: 1x33}
      - {series: 'up{job="other",instance="c"}', values: 0+0x33}
      - {series: 'gabion_master_leading{job="gabion",instance="a"}', values: 1 1 stale 0+0x30}
      - {series: 'gabion_master_leading{job="gabion",instance="b"}', values: 0 0 0 1x30}
      - {series: 'gabion_healthy{job="gabion",instance="b"}', values: 1 1 0 1x30}
      - {series: 'gabion_cluster_health{job="gabion",instance="b",state="ok"}', values: _x3 1x30}
      - {series: 'gabion_cluster_health{job="gabion",instance="b",state="unavailable"}', values: _x3 0+0x30}
      - {series: 'gabion_cluster_chunks{job="gabion",instance="b",copies="0"}', values: _x3 0+0x30}
      - {series: 'gabion_cluster_chunks{job="gabion",instance="b",copies="3"}', values: _x3 70x30}
      - {series: 'gabion_cluster_problems{job="gabion",instance="b",kind="full"}', values: _x3 0+0x30}
      - {series: 'gabion_cluster_chunks_blocked{job="gabion",instance="b"}', values: _x3 0+0x30}
      - {series: 'gabion_cluster_master_up{job="gabion",instance="b",master="m1"}', values: _x3 0 1x29}
      - {series: 'gabion_cluster_disk_up{job="gabion",instance="b",server="c1",disk="d:1"}', values: _x3 1x30}
      - {series: 'gabion_cluster_free_bytes{job="gabion",instance="b"}', values: _x3 16x30}
      - {series: 'gabion_cluster_size_bytes{job="gabion",instance="b"}', values: _x3 100x30}
      - {series: 'gabion_disk_io_errors_total{job="gabion",instance="d",disk="d:1"}', values: 2x33}
      - {series: 'gabion_disk_damaged_replicas_total{job="gabion",instance="d",disk="d:1"}', values: 0+0x33}
      - {series: 'gabion_disk_request_duration_seconds_bucket{disk="d:1",operation="write",le="0.5"}', values: 0+100x33}
      - {series: 'gabion_disk_request_duration_seconds_bucket{disk="d:1",operation="write",le="+Inf"}', values: 0+100x33}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: every fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="gabion",instance="a"}', values: 0+0x30}
      - {series: 'gabion_master_leading{job="gabion",instance="b"}', values: 0+0x30}
      - {series: 'gabion_healthy{job="gabion",instance="b"}', values: 0+0x30}
      - {series: 'gabion_cluster_health{job="gabion",instance="b",state="unavailable"}', values: 1x30}
      - {series: 'gabion_cluster_chunks{job="gabion",instance="b",copies="0"}', values: 4x30}
      - {series: 'gabion_cluster_problems{job="gabion",instance="b",kind="full"}', values: 1x30}
      - {series: 'gabion_cluster_chunks_blocked{job="gabion",instance="b"}', values: 4x30}
      - {series: 'gabion_cluster_master_up{job="gabion",instance="b",master="m1"}', values: 0+0x30}
      - {series: 'gabion_cluster_disk_up{job="gabion",instance="b",server="c1",disk="d:1"}', values: 0+0x30}
      - {series: 'gabion_cluster_free_bytes{job="gabion",instance="b"}', values: 14x30}
      - {series: 'gabion_cluster_size_bytes{job="gabion",instance="b"}', values: 100x30}
      - {series: 'gabion_disk_io_errors_total{job="gabion",instance="d",disk="d:1"}', values: 0+0x30}
      - {series: 'gabion_disk_damaged_replicas_total{job="gabion",instance="d",disk="d:1"}', values: 0+0x9 1x20}
      - {series: 'gabion_disk_request_duration_seconds_bucket{disk="d:1",operation="write",le="1"}', values: 0+90x30}
      - {series: 'gabion_disk_request_duration_seconds_bucket{disk="d:1",operation="write",le="2"}', values: 0+100x30}
      - {series: 'gabion_disk_request_duration_seconds_bucket{disk="d:1",operation="write",le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="GabionNoLeader",severity="critical"}', value: 1}
          - {labels: '{alertname="GabionUnavailable",severity="critical"}', value: 1}
          - {labels: '{alertname="GabionChunksLost",severity="critical"}', value: 1}
          - {labels: '{alertname="GabionFull",severity="critical"}', value: 1}
          - {labels: '{alertname="GabionScrapeFails",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionServerUnhealthy",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionMasterDown",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionDiskDown",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionRepairBlocked",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionSpaceLow",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionDiskErrors",severity="warning"}', value: 1}
          - {labels: '{alertname="GabionSlowWrites",severity="warning"}', value: 1}

  - name: an alert goes on through a change of leader
    interval: 1m
    input_series:
      - {series: 'gabion_cluster_disk_up{job="gabion",instance="a",server="c1",disk="d:1"}', values: 0+0x4 stale}
      - {series: 'gabion_cluster_disk_up{job="gabion",instance="b",server="c1",disk="d:1"}', values: _x5 0+0x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: GabionDiskDown
        exp_alerts:
          - exp_labels: {job: gabion, server: c1, disk: "d:1", severity: warning}
            exp_annotations: {summary: "The disk d:1 of c1 is down.", next: gabion status}
