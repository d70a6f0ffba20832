# Every rule fires for the job "ill", "gone" or "looping", and none for "well".
rule_files: [../../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'sluice_ready{sluice_job="gone"}', values: 1+0x10}
      - {series: 'sluice_ready{sluice_job="well"}', values: 1+0x60}
      - {series: 'sluice_ready{sluice_job="ill"}', values: 0+0x60}
      - {series: 'sluice_ready{sluice_job="looping",instance="a"}', values: _x35 1 stale 1 stale 1 stale 1 stale 1 stale 1}
      - {series: 'process_start_time_seconds{instance="a"}', values: _x35 1 stale 2 stale 3 stale 4 stale 5 stale 6}
      - {series: process_start_time_seconds, values: 1+0x40 2+0x20}
      - {series: 'sluice_guard_violations{sluice_job="well"}', values: 0+0x60}
      - {series: 'sluice_guard_violations{sluice_job="ill"}', values: 1+0x60}
      - {series: 'sluice_checkpoint_age_seconds{sluice_job="well"}', values: 1+0x60}
      - {series: 'sluice_checkpoint_age_seconds{sluice_job="ill"}', values: 0+60x60}
      - {series: 'sluice_queue_lag_time_seconds{sluice_job="well"}', values: 2+0x60}
      - {series: 'sluice_queue_lag_time_seconds{sluice_job="ill"}', values: 0+60x60}
      - {series: 'sluice_stage_watermark_delay_seconds{sluice_job="well",sluice_stage="sum"}', values: 1000+0x60}
      - {series: 'sluice_stage_watermark_delay_seconds{sluice_job="ill",sluice_stage="sum"}', values: 0+60x60}
      - {series: 'sluice_stage_records_in_total{sluice_job="well",sluice_stage="sum"}', values: 0+1000x60}
      - {series: 'sluice_stage_records_in_total{sluice_job="ill",sluice_stage="sum"}', values: 0+1000x60}
      - {series: 'sluice_stage_records_failed_total{sluice_job="well",sluice_stage="sum"}', values: 3+0x60}
      - {series: 'sluice_stage_records_failed_total{sluice_job="ill",sluice_stage="sum"}', values: 0+1x60}
      - {series: 'sluice_stage_records_late_total{sluice_job="well",sluice_stage="sum"}', values: 0+1x60}
      - {series: 'sluice_stage_records_late_total{sluice_job="ill",sluice_stage="sum"}', values: 0+100x60}
      - {series: 'sluice_rebalances_total{sluice_job="well"}', values: 1+0x60}
      - {series: 'sluice_rebalances_total{sluice_job="ill"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname, sluice_job) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SluiceJobGone",sluice_job="gone"}', value: 1}
          - {labels: '{alertname="SluiceNotReady",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceRestartingOften",sluice_job="looping"}', value: 1}
          - {labels: '{alertname="SluiceGuardViolation",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceCheckpointOld",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceLagging",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceEventTimeStalled",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceBadRecords",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceLateRecords",sluice_job="ill"}', value: 1}
          - {labels: '{alertname="SluiceRebalancingOften",sluice_job="ill"}', value: 1}
