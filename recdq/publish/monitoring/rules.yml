# recdq's alerts, for Prometheus 2.42 or later. `severity` is `page` or `ticket`.
#
# An alert carries only `dataset`, so replicas give one alert, and an incident stays the same alert
# when its leading signal changes. `keep_firing_for` stops a restart of the exporter from ending an
# alert and sending it again. Only a scraped `recdq serve` needs the job name `recdq`.
groups:
  - name: recdq-pipeline
    rules:
      - alert: RecdqExporterDown
        expr: up{job="recdq"} == 0
        for: 10m
        labels:
          severity: page
        annotations:
          summary: >-
            Prometheus cannot scrape recdq at {{ $labels.instance }}, so no other recdq alert can
            fire for it; check that `recdq serve` is running and that `recdq history` can read its
            store.
          runbook: docs/runbooks.md#recdqexporterdown

      - alert: RecdqMetricsAbsent
        expr: |
          group(
            (absent(recdq_next_night_timestamp_seconds) unless on () up{job="recdq"} == 0)
            or (scrape_samples_scraped{job="recdq"} == 0 and up{job="recdq"} == 1)
          )
        for: 10m
        labels:
          severity: page
        annotations:
          summary: >-
            No dataset's metrics arrive from recdq, so nothing is being watched; run
            `recdq history` on the exporter's store, or `recdq export` to send a textfile or
            Pushgateway its metrics again.
          runbook: docs/runbooks.md#recdqmetricsabsent

      - alert: RecdqDatasetVanished
        expr: |
          group by (dataset) (
            last_over_time(recdq_next_night_timestamp_seconds[7d])
            unless on (dataset) recdq_next_night_timestamp_seconds
            unless on (job, instance) (up{job="recdq"} == 0 or scrape_samples_scraped{job="recdq"} == 0)
          )
          unless on () absent(recdq_next_night_timestamp_seconds)
        for: 10m
        labels:
          severity: page
        annotations:
          summary: >-
            {{ $labels.dataset }} had metrics in the last week and has none now; run
            `recdq history --dataset {{ $labels.dataset }}` to see whether it is still in the store.
          runbook: docs/runbooks.md#recdqdatasetvanished

      # This goes by the night's date and not by the last run, so rerunning old nights can't end it.
      # If you change the 12 hours, change them in RecdqRunFailed and RecdqDamagedRecords too.
      - alert: RecdqStale
        expr: max by (dataset) (time() - recdq_next_night_timestamp_seconds > 12 * 3600)
        for: 10m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: >-
            {{ $labels.dataset }} has no night for an open day that ended over 12 hours ago; run
            `recdq history --dataset {{ $labels.dataset }}` to see where the nights stop, and check
            the scheduler.
          runbook: docs/runbooks.md#recdqstale

      - alert: RecdqNoSoundNights
        expr: max by (dataset) (recdq_missed_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: >-
            The last {{ $value }} open days of {{ $labels.dataset }} had no data or failed their
            checks; run `recdq history --dataset {{ $labels.dataset }}` to see why.
          runbook: docs/runbooks.md#recdqnosoundnights

      - alert: RecdqValidationFailed
        expr: max by (dataset) (recdq_checks_failed > 0 and recdq_missed_nights == 1)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The latest night of {{ $labels.dataset }} failed {{ $value }} of its checks and was not
            scored; `recdq history --dataset {{ $labels.dataset }}` names the file, the column and
            the fix.
          runbook: docs/runbooks.md#recdqvalidationfailed

      - alert: RecdqNoData
        expr: max by (dataset) (recdq_missed_nights == 1 and recdq_checks_failed == 0)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            {{ $labels.dataset }} had no rows on its latest open day; run
            `recdq history --dataset {{ $labels.dataset }}` for the date, and check the export that
            writes the log.
          runbook: docs/runbooks.md#recdqnodata

      # Half an hour lets a scheduler's retries mend it first.
      - alert: RecdqRunFailed
        expr: |
          max by (dataset, stage) (recdq_run_failed == 1)
          unless on (dataset) time() - recdq_next_night_timestamp_seconds > 12 * 3600
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            A run of {{ $labels.dataset }} stopped on an error in its {{ $labels.stage }} stage; the
            dataset's failure.json in the store has the date and the error, and `recdq run` tries
            again.
          runbook: docs/runbooks.md#recdqrunfailed

      - alert: RecdqDamagedRecords
        expr: |
          max by (dataset) (recdq_damaged_records > 0)
          unless on (dataset) time() - recdq_next_night_timestamp_seconds > 12 * 3600
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The store cannot read {{ $value }} of the recent records of {{ $labels.dataset }};
            `recdq history --dataset {{ $labels.dataset }}` names the nights among them.
          runbook: docs/runbooks.md#recdqdamagedrecords

  # A drifting night has one recdq_drift_strength series, so just one of these six fires.
  # It pages if it is twice as far out as the band's edge, or the second in a row.
  - name: recdq-drift
    rules:
      - alert: RecdqCoherenceDrift
        expr: |
          max by (dataset) (recdq_drift_strength{family="coherence"})
          and on (dataset) (recdq_drift_strength >= 2 or recdq_drift_streak_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: &drift >-
            {{ $labels.dataset }} drifted to {{ printf "%.1f" $value }} times the limit
            {{- with printf "recdq_drift_strength{dataset=%q}" $labels.dataset | query }}
            {{- with first . }}, led by {{ label "signal" . }}
            {{- if ne (label "slice" .) "all" }} in {{ label "slice" . }}{{ end }}: most likely
            {{ label "cause" . }}{{ end }}{{ end }}. Run
            `recdq history --dataset {{ $labels.dataset }}`; the night's suspects.parquet lists the
            users and items to look at.
          runbook: docs/runbooks.md#recdqcoherencedrift

      - alert: RecdqCoherenceDrift
        expr: |
          max by (dataset) (recdq_drift_strength{family="coherence"})
          unless on (dataset) (recdq_drift_strength >= 2 or recdq_drift_streak_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: *drift
          runbook: docs/runbooks.md#recdqcoherencedrift

      - alert: RecdqComplexityDrift
        expr: |
          max by (dataset) (recdq_drift_strength{family="complexity"})
          and on (dataset) (recdq_drift_strength >= 2 or recdq_drift_streak_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: *drift
          runbook: docs/runbooks.md#recdqcomplexitydrift

      - alert: RecdqComplexityDrift
        expr: |
          max by (dataset) (recdq_drift_strength{family="complexity"})
          unless on (dataset) (recdq_drift_strength >= 2 or recdq_drift_streak_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: *drift
          runbook: docs/runbooks.md#recdqcomplexitydrift

      - alert: RecdqTrafficDrift
        expr: |
          max by (dataset) (recdq_drift_strength{family="traffic"})
          and on (dataset) (recdq_drift_strength >= 2 or recdq_drift_streak_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: *drift
          runbook: docs/runbooks.md#recdqtrafficdrift

      - alert: RecdqTrafficDrift
        expr: |
          max by (dataset) (recdq_drift_strength{family="traffic"})
          unless on (dataset) (recdq_drift_strength >= 2 or recdq_drift_streak_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: *drift
          runbook: docs/runbooks.md#recdqtrafficdrift

      # Otherwise a lasting fault would end in a "resolved" and nothing else.
      - alert: RecdqNewNormal
        expr: group by (dataset) (time() - recdq_new_normal_timestamp_seconds{by="time"} < 7 * 86400)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            A change in {{ $labels.dataset }} lasted so long that it is now taken as normal and no
            longer alerts; run `recdq history --dataset {{ $labels.dataset }}` and check that it
            was meant.
          runbook: docs/runbooks.md#recdqnewnormal

  # These wait an hour: the last benchmark stands until tonight's, which follows the night's status.
  - name: recdq-benchmark
    rules:
      - alert: RecdqBenchmarkFailed
        expr: |
          count by (dataset) (max by (dataset, model, recipe, share) (recdq_benchmark_failed == 1))
          unless on (dataset) recdq_run_failed == 1
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The benchmark of {{ $labels.dataset }} could not train or test {{ $value }} of its arms;
            the night's record has each error, and `recdq benchmark` tries them again.
          runbook: docs/runbooks.md#recdqbenchmarkfailed

      - alert: RecdqAccuracyDrop
        expr: |
          max by (dataset) (recdq_benchmark_accuracy_drop > 1)
          unless on (dataset) recdq_drift_strength
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            A vanilla model's NDCG@10 on {{ $labels.dataset }} is below its own recent nights, by
            {{ printf "%.1f" $value }} times the limit; run
            `recdq history --dataset {{ $labels.dataset }}` to look for drift in the days before.
          runbook: docs/runbooks.md#recdqaccuracydrop
