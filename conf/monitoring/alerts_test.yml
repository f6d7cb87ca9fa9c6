# promtool test rules alerts_test.yml
#
# Each case has series that must fire beside series that must not. Samples are a minute apart.

rule_files:
  - alerts.yml

tests:
  - name: a daemon is down, but not for one missed scrape, and not another service
    interval: 1m
    input_series:
      - {series: 'up{job="penstock", instance="dead"}', values: 1 1 0 0 0}
      - {series: 'up{job="penstock", instance="restarted"}', values: 1 1 1 0 1}
      - {series: 'up{job="node", instance="other"}', values: 0x4}
    alert_rule_test:
      - {alertname: PenstockDown, eval_time: 2m}
      - alertname: PenstockDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: penstock, instance: dead, severity: critical}
            exp_annotations:
              summary: >-
                dead cannot be scraped. Read the daemon's log, and the error on Prometheus's page of
                targets: 401 is the token, and 403 is the setting http.hosts.

  - name: a job has failed until it is submitted again, and a passing query does not count
    interval: 1m
    input_series:
      - {series: 'penstock_job_state{query="loads", state="failed"}', values: 0 1 0}
      - {series: 'penstock_job_state{query="loads", state="running"}', values: 1 0 1}
      - {series: 'penstock_job_state{query="import", state="finished"}', values: 1x2}
      - {series: 'penstock_job_state{query="select-12", state="failed"}', values: 1x2}
    alert_rule_test:
      - {alertname: PenstockJobFailed, eval_time: 0m}
      - alertname: PenstockJobFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {query: loads, state: failed, severity: critical}
            exp_annotations:
              summary: >-
                Job loads has failed. DESCRIBE JOB 'loads' gives the error to mend. This alert ends once STOP
                JOB dismisses it, or a job of that name runs again.
      - {alertname: PenstockJobFailed, eval_time: 2m}

  - name: a broker is away for longer than a restart takes
    interval: 1m
    input_series:
      - {series: 'penstock_connector_up{table="clicks"}', values: 1 0 0 0}
      - {series: 'penstock_connector_up{table="orders"}', values: 1 1 0 0}
    alert_rule_test:
      - {alertname: PenstockBrokerUnreachable, eval_time: 2m}
      - alertname: PenstockBrokerUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {table: clicks, severity: critical}
            exp_annotations:
              summary: >-
                The broker or peer of table clicks is out of reach. DESCRIBE JOB gives the cause. Work goes on by
                itself once that is mended.

  - name: a disk stalls for more than a moment
    interval: 1m
    input_series:
      - {series: 'penstock_disk_stalled{instance="full"}', values: 0 1 1 0}
      - {series: 'penstock_disk_stalled{instance="brief"}', values: 0 0 1 0}
    alert_rule_test:
      - alertname: PenstockDiskStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: full, severity: critical}
            exp_annotations:
              summary: >-
                full waits for its disk. GET /healthz names the file and the cause. Make room or mend the
                disk, and work goes on by itself.
      - {alertname: PenstockDiskStalled, eval_time: 3m}

  - name: a watermark stalls, but not that of a finished job or of one that moves now and then
    interval: 1m
    input_series:
      - {series: 'penstock_job_waiting_seconds{query="loads"}', values: 0+60x11 0}
      - {series: 'penstock_job_waiting_seconds{query="slow"}', values: 0+60x5 0+60x6}
      - {series: 'penstock_job_waiting_seconds{query="select-3"}', values: 0+60x12}
      - {series: 'penstock_job_waiting_seconds{query="import"}', values: 0x12}
      - {series: 'penstock_watermark_timestamp_seconds{table="imported"}', values: 1x12}
    alert_rule_test:
      - {alertname: PenstockWatermarkStalled, eval_time: 10m}
      - alertname: PenstockWatermarkStalled
        eval_time: 11m
        exp_alerts:
          - exp_labels: {query: loads, severity: warning}
            exp_annotations:
              summary: >-
                Job loads holds rows, and its watermark has not moved for 11m 0s. DESCRIBE JOB 'loads' says
                what holds it back.
      - {alertname: PenstockWatermarkStalled, eval_time: 12m}

  - name: rows are late, also before a job's first scrape, but not before a daemon's
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1x20}
      - {series: 'penstock_late_rows_total{instance="a", query="loads"}', values: 0x6 3x13}
      - {series: 'penstock_late_rows_total{instance="a", query="import"}', values: _x7 40x13}
      - {series: 'penstock_late_rows_total{instance="a", query="long-ago"}', values: 9x20}
      - {series: 'penstock_late_rows_total{instance="a", query="select-3"}', values: _x6 1+1x14}
      - {series: 'up{instance="b"}', values: _x7 1x13}
      - {series: 'penstock_late_rows_total{instance="b", query="long-ago"}', values: _x7 9x13}
    alert_rule_test:
      - {alertname: PenstockLateRows, eval_time: 6m}
      - alertname: PenstockLateRows
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, query: loads, severity: warning}
            exp_annotations:
              summary: >-
                Job loads has dropped late rows. GET /v1/jobs/loads/late shows the latest. Give each
                producer a name of its own, or lengthen the delay of the table's WATERMARK.
          - exp_labels: {instance: a, query: import, severity: warning}
            exp_annotations:
              summary: >-
                Job import has dropped late rows. GET /v1/jobs/import/late shows the latest. Give each
                producer a name of its own, or lengthen the delay of the table's WATERMARK.
      - {alertname: PenstockLateRows, eval_time: 13m}

  - name: rows are rejected, also before a table's first scrape, and a restart is not taken for it
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1x20}
      - {series: 'penstock_rejected_rows_total{instance="a", table="plugs"}', values: 0x6 3x13}
      - {series: 'penstock_rejected_rows_total{instance="a", table="new"}', values: _x7 40x13}
      - {series: 'penstock_rejected_rows_total{instance="a", table="restarted"}', values: 9x6 0x13}
    alert_rule_test:
      - {alertname: PenstockRejectedRows, eval_time: 6m}
      - alertname: PenstockRejectedRows
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, table: plugs, severity: warning}
            exp_annotations:
              summary: >-
                Table plugs has rejected rows. GET /v1/tables/plugs/rejected shows the latest, with their
                causes.
          - exp_labels: {instance: a, table: new, severity: warning}
            exp_annotations:
              summary: >-
                Table new has rejected rows. GET /v1/tables/new/rejected shows the latest, with their causes.
      - {alertname: PenstockRejectedRows, eval_time: 13m}

  - name: over one result in a hundred misses the target of its own daemon
    interval: 1m
    input_series:
      - {series: 'penstock_target_delay_seconds{instance="a"}', values: 1x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="slow", le="1"}', values: 0+95x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="slow", le="5"}', values: 0+100x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="slow", le="+Inf"}', values: 0+100x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="fast", le="1"}', values: 0+999x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="fast", le="5"}', values: 0+1000x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="fast", le="+Inf"}', values: 0+1000x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="quiet", le="1"}', values: 0x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="a", query="quiet", le="+Inf"}', values: 7x10}
      - {series: 'penstock_target_delay_seconds{instance="b"}', values: 5x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="b", query="slow", le="1"}', values: 0+95x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="b", query="slow", le="5"}', values: 0+100x10}
      - {series: 'penstock_output_delay_seconds_bucket{instance="b", query="slow", le="+Inf"}', values: 0+100x10}
    alert_rule_test:
      - {alertname: PenstockDelayOverTarget, eval_time: 5m}
      - alertname: PenstockDelayOverTarget
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, query: slow, severity: warning}
            exp_annotations: &slow
              summary: >-
                Results of job slow take longer than engine.target_delay. Its plan, on the daemon's page,
                shows where the time goes. Look for a slow sink, or raise engine.threads.

  - name: the mean misses a target that lies beyond the histogram
    interval: 1m
    input_series:
      - {series: 'penstock_target_delay_seconds{instance="a"}', values: 30x10}
      - {series: 'penstock_output_delay_seconds_sum{instance="a", query="slow"}', values: 0+80x10}
      - {series: 'penstock_output_delay_seconds_count{instance="a", query="slow"}', values: 0+2x10}
      - {series: 'penstock_output_delay_seconds_sum{instance="a", query="fast"}', values: 0+40x10}
      - {series: 'penstock_output_delay_seconds_count{instance="a", query="fast"}', values: 0+2x10}
    alert_rule_test:
      - alertname: PenstockDelayOverTarget
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, query: slow, severity: warning}
            exp_annotations: *slow

  - name: back-pressure lasts, and is neither light nor a burst
    interval: 1m
    input_series:
      - {series: 'penstock_backpressure_seconds_total{table="plugs"}', values: 0+50x20}
      - {series: 'penstock_backpressure_seconds_total{table="light"}', values: 0+10x20}
      - {series: 'penstock_backpressure_seconds_total{table="burst"}', values: 0x10 60+60x9}
    alert_rule_test:
      - {alertname: PenstockBackPressure, eval_time: 10m}
      - alertname: PenstockBackPressure
        eval_time: 16m
        exp_alerts:
          - exp_labels: {table: plugs, severity: warning}
            exp_annotations:
              summary: >-
                Producers of table plugs are paused most of the time. Run DESCRIBE JOB on the jobs that read
                it, to see which is behind and why.

  - name: both tiers together come near the limit
    interval: 1m
    input_series:
      - {series: 'penstock_memory_limit_bytes{instance="tight"}', values: 100x6}
      - {series: 'penstock_dram_used_bytes{instance="tight"}', values: 75x6}
      - {series: 'penstock_hbm_used_bytes{instance="tight", backend="numa"}', values: 20x6}
      - {series: 'penstock_memory_limit_bytes{instance="roomy"}', values: 100x6}
      - {series: 'penstock_dram_used_bytes{instance="roomy"}', values: 75x6}
      - {series: 'penstock_hbm_used_bytes{instance="roomy", backend="none"}', values: 0x6}
    alert_rule_test:
      - {alertname: PenstockMemoryNearLimit, eval_time: 4m}
      - alertname: PenstockMemoryNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: tight, severity: warning}
            exp_annotations:
              summary: >-
                tight uses 95% of memory.limit, at which a job fails. Run DESCRIBE JOB on the one with the
                most penstock_state_bytes, or raise the limit.
