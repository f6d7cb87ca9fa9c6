# Alerts for Penstock. After a change, run: promtool test rules alerts_test.yml
#
# Jobs named select-N are somebody's passing queries, and raise none. To have a SELECT watched, name it
# with SET 'pipeline.name'.

groups:
  - name: penstock
    rules:
      - alert: PenstockDown
        expr: up{job="penstock"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} cannot be scraped. Read the daemon's log, and the error on Prometheus's
            page of targets: 401 is the token, and 403 is the setting http.hosts.

      - alert: PenstockJobFailed
        expr: penstock_job_state{state="failed", query!~"select-[0-9]+"} == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            Job {{ $labels.query }} has failed. DESCRIBE JOB '{{ $labels.query }}' gives the error to mend.
            This alert ends once STOP JOB dismisses it, or a job of that name runs again.

      - alert: PenstockDiskStalled
        expr: penstock_disk_stalled == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} waits for its disk. GET /healthz names the file and the cause. Make room
            or mend the disk, and work goes on by itself.

      - alert: PenstockBrokerUnreachable
        expr: penstock_connector_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            The broker or peer of table {{ $labels.table }} is out of reach. DESCRIBE JOB gives the cause. Work
            goes on by itself once that is mended.

      # Not a table's watermark, which also stands still when its file has ended or nothing reads it.
      - alert: PenstockWatermarkStalled
        expr: penstock_job_waiting_seconds{query!~"select-[0-9]+"} > 600
        labels:
          severity: warning
        annotations:
          summary: >-
            Job {{ $labels.query }} holds rows, and its watermark has not moved for
            {{ $value | humanizeDuration }}. DESCRIBE JOB '{{ $labels.query }}' says what holds it back.

      # increase() misses what a new job had counted by its first scrape, hence the second part.
      - alert: PenstockLateRows
        expr: |
          increase(penstock_late_rows_total{query!~"select-[0-9]+"}[5m]) > 0
          or (
            (penstock_late_rows_total{query!~"select-[0-9]+"} > 0 unless penstock_late_rows_total offset 5m)
            and on (job, instance) up offset 5m == 1
          )
        labels:
          severity: warning
        annotations:
          summary: >-
            Job {{ $labels.query }} has dropped late rows. GET /v1/jobs/{{ $labels.query }}/late shows the
            latest. Give each producer a name of its own, or lengthen the delay of the table's WATERMARK.

      - alert: PenstockRejectedRows
        expr: |
          increase(penstock_rejected_rows_total[5m]) > 0
          or (
            (penstock_rejected_rows_total > 0 unless penstock_rejected_rows_total offset 5m)
            and on (job, instance) up offset 5m == 1
          )
        labels:
          severity: warning
        annotations:
          summary: >-
            Table {{ $labels.table }} has rejected rows. GET /v1/tables/{{ $labels.table }}/rejected shows
            the latest, with their causes.

      # The histogram ends at 10 s, so only the mean can exceed a longer target.
      - alert: PenstockDelayOverTarget
        expr: |
          histogram_quantile(0.99, rate(penstock_output_delay_seconds_bucket{query!~"select-[0-9]+"}[10m]))
            > on (job, instance) group_left () penstock_target_delay_seconds
          or
          rate(penstock_output_delay_seconds_sum{query!~"select-[0-9]+"}[10m])
            / rate(penstock_output_delay_seconds_count[10m])
            > on (job, instance) group_left () penstock_target_delay_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Results of job {{ $labels.query }} take longer than engine.target_delay. Its plan, on the
            daemon's page, shows where the time goes. Look for a slow sink, or raise engine.threads.

      # The rate is the mean number of producers that are paused.
      - alert: PenstockBackPressure
        expr: rate(penstock_backpressure_seconds_total[5m]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Producers of table {{ $labels.table }} are paused most of the time. Run DESCRIBE JOB on the jobs
            that read it, to see which is behind and why.

      - alert: PenstockMemoryNearLimit
        expr: |
          (penstock_dram_used_bytes + ignoring (backend) penstock_hbm_used_bytes)
            / penstock_memory_limit_bytes > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} uses {{ $value | humanizePercentage }} of memory.limit, at which a job
            fails. Run DESCRIBE JOB on the one with the most penstock_state_bytes, or raise the limit.
