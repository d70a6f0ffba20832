# Prometheus alert rules for workers that run with --listen. The limits suit a job that checkpoints
# every few seconds and should be current within minutes.
groups:
  - name: sluice
    rules:
      - alert: SluiceJobGone
        # A job that is meant to end fires this too, for an hour.
        expr: count by (sluice_job) (max_over_time(sluice_ready[1h])) unless count by (sluice_job) (sluice_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker of {{ $labels.sluice_job }} answers. Its last log lines say why it stopped.

      - alert: SluiceNotReady
        expr: sluice_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker of {{ $labels.sluice_job }} is not ready. http://{{ $labels.instance }}/readyz says why.

      - alert: SluiceRestartingOften
        # A worker that fails soon after each start is neither gone nor unready for long enough.
        expr: max_over_time(sluice_ready[15m]) and on (job, instance) changes(process_start_time_seconds[15m]) > 3
        labels: {severity: critical}
        annotations:
          summary: A worker of {{ $labels.sluice_job }} at {{ $labels.instance }} keeps restarting. Its log says why it stops.

      - alert: SluiceGuardViolation
        expr: sluice_guard_violations > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Another consumer is using the group of {{ $labels.sluice_job }}. Stop it, or give it its own group.

      - alert: SluiceCheckpointOld
        expr: sluice_checkpoint_age_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A task of {{ $labels.sluice_job }} has gone over 5 minutes without a checkpoint, so its output is held back.

      - alert: SluiceLagging
        expr: max by (sluice_job) (sluice_queue_lag_time_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The job {{ $labels.sluice_job }} is over 5 minutes behind. Its status page marks the bottleneck.

      - alert: SluiceEventTimeStalled
        expr: |
          max by (sluice_job, sluice_stage) (sluice_stage_watermark_delay_seconds > 900 and delta(sluice_stage_watermark_delay_seconds[10m]) > 590)
            and on (sluice_job) sum by (sluice_job) (rate(sluice_stage_records_in_total[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Records arrive, but event time stands still at {{ $labels.sluice_stage }} in {{ $labels.sluice_job }}, so no window closes.

      - alert: SluiceBadRecords
        expr: sum by (sluice_job, sluice_stage) (increase(sluice_stage_records_failed_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records fail at {{ $labels.sluice_stage }} in {{ $labels.sluice_job }}. The status page shows the latest.

      - alert: SluiceLateRecords
        expr: |
          sum by (sluice_job, sluice_stage) (rate(sluice_stage_records_late_total[10m]))
            > 0.01 * sum by (sluice_job, sluice_stage) (rate(sluice_stage_records_in_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records come too late for {{ $labels.sluice_stage }} in {{ $labels.sluice_job }}. Allow a longer delay.

      - alert: SluiceRebalancingOften
        expr: max by (sluice_job) (increase(sluice_rebalances_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The tasks of {{ $labels.sluice_job }} keep moving. Look for a worker that restarts or loses its lease.
