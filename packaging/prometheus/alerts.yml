# Alerts for Gabion clusters, each scraped by a job whose name begins with "gabion".
# Only the leader has the gabion_cluster_ metrics. "without (instance)" keeps an alert going when another takes over.
groups:
  - name: gabion
    rules:
      - alert: GabionNoLeader
        expr: max by (job) (up{job=~"gabion.*"}) unless on (job) (gabion_master_leading == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No master that Prometheus reaches leads the cluster.
          next: gabion status

      - alert: GabionUnavailable
        expr: max without (instance) (gabion_cluster_health{state="unavailable"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some files cannot be read or written.
          next: gabion status

      - alert: GabionChunksLost
        expr: max without (instance) (gabion_cluster_chunks{copies="0"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} chunks have no sound copy on a disk that is up."
          next: gabion fsck

      - alert: GabionFull
        expr: max without (instance) (gabion_cluster_problems{kind="full"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster is full, and writes fail.
          next: gabion status

      - alert: GabionScrapeFails
        expr: up{job=~"gabion.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down, or its token or certificate is not the one that Prometheus has."
          next: gabion status

      - alert: GabionServerUnhealthy
        expr: gabion_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but cannot do all its work. Its /health and its log say why."
          next: gabion status

      - alert: GabionMasterDown
        expr: max without (instance) (gabion_cluster_master_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The leader is out of touch with {{ $labels.master }}."
          next: gabion status

      - alert: GabionDiskDown
        expr: max without (instance) (gabion_cluster_disk_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The disk {{ $labels.disk }} of {{ $labels.server }} is down."
          next: gabion status

      - alert: GabionRepairBlocked
        expr: max without (instance) (gabion_cluster_chunks_blocked) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} chunks lack copies that cannot be made."
          next: gabion status

      - alert: GabionSpaceLow
        expr: max without (instance) (gabion_cluster_free_bytes / gabion_cluster_size_bytes) < 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the space for files is free."
          next: gabion node list

      - alert: GabionDiskErrors
        expr: increase(gabion_disk_io_errors_total[1h]) + increase(gabion_disk_damaged_replicas_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The disk {{ $labels.disk }} has failed requests or damaged replicas in the last hour."
          next: "gabion node drain {{ $labels.disk }}"

      - alert: GabionSlowWrites
        expr: histogram_quantile(0.99, rate(gabion_disk_request_duration_seconds_bucket{operation="write"}[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred writes that {{ $labels.disk }} leads takes over a second."
          next: gabion status
