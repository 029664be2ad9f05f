# recdq's alerts, for Prometheus 2.42 or later. `severity` is `page` or `ticket`.
#
# An alert's labels hold only what cannot change while it lasts, so replicas give one alert, and an
# incident stays the same alert when its kind or place is worded anew. `keep_firing_for` stops a
# restart of the exporter from ending an alert and sending it again. Only a scraped `recdq serve`
# needs the job name `recdq`.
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

      # A night that fails its checks is an incident, and pages as one.
      - alert: RecdqNoSoundNights
        expr: max by (dataset) (recdq_empty_nights >= 2)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations:
          summary: >-
            The last {{ $value }} open days of {{ $labels.dataset }} had no data; run
            `recdq history --dataset {{ $labels.dataset }}` for the dates, and check the export that
            writes the log.
          runbook: docs/runbooks.md#recdqnosoundnights

      - alert: RecdqNoData
        expr: |
          max by (dataset) (recdq_missed_nights > 0 and recdq_checks_failed == 0 and recdq_empty_nights < 2)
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

      # Three nights, so that a quiet weekend is no alert.
      - alert: RecdqNotJudged
        expr: max by (dataset) (recdq_unjudged_nights >= 3)
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            At least {{ $value }} nights of {{ $labels.dataset }} in a row got no verdict, so an
            incident would go unseen; `recdq history --dataset {{ $labels.dataset }} --json` gives
            each night's reason.
          runbook: docs/runbooks.md#recdqnotjudged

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

  # An incident pages for its first 12 hours. From then, or from its second night, it is a ticket.
  # Keep those hours under Alertmanager's `repeat_interval` for pages, or it pages again.
  - name: recdq-incidents
    rules:
      - alert: RecdqIncident
        expr: |
          max by (dataset, incident, since) (recdq_incident_nights)
          and on (dataset, incident) time() - recdq_incident_page_timestamp_seconds < 12 * 3600
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: page
        annotations: &incident
          summary: >-
            {{ with printf "recdq_incident_info{dataset=%q,incident=%q}" $labels.dataset $labels.incident | query }}
            {{- with first . }}{{ label "dataset" . }} has had {{ label "kind" . }} ({{ label "place" . }})
            since {{ label "since" . }}. {{ end }}{{ end }}Run
            `recdq incidents {{ $labels.incident }} --dataset {{ $labels.dataset }}`.
          kind: >-
            {{ with printf "recdq_incident_info{dataset=%q,incident=%q}" $labels.dataset $labels.incident | query }}
            {{- with first . }}{{ label "kind" . }}{{ end }}{{ end }}
          place: >-
            {{ with printf "recdq_incident_info{dataset=%q,incident=%q}" $labels.dataset $labels.incident | query }}
            {{- with first . }}{{ label "place" . }}{{ end }}{{ end }}
          # Without RECDQ_URL, the metric has only the page's path.
          page: >-
            {{ with printf "recdq_incident_info{dataset=%q,incident=%q}" $labels.dataset $labels.incident | query }}
            {{- with first . }}{{ if match "^/" (label "page" .) }}http://
            {{- if eq (label "job" .) "recdq" }}{{ label "instance" . }}{{ else }}127.0.0.1:9464{{ end }}
            {{- end }}{{ label "page" . }}{{ end }}{{ end }}
          runbook: docs/runbooks.md#recdqincident

      - alert: RecdqIncident
        expr: |
          max by (dataset, incident, since) (recdq_incident_nights)
          unless on (dataset, incident)
          (recdq_incident_nights == 1 and time() - recdq_incident_page_timestamp_seconds < 12 * 3600)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations: *incident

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

      - alert: RecdqGpuUnused
        expr: group by (dataset) (recdq_gpu_unused == 1)
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The latest night of {{ $labels.dataset }} had a GPU that it could not use, and ran on the
            CPU; its page in `recdq serve` says why.
          runbook: docs/runbooks.md#recdqgpuunused

      - alert: RecdqAccuracyDrop
        expr: |
          max by (dataset) (recdq_benchmark_accuracy_drop > 1)
          unless on (dataset) recdq_open_incidents > 0
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            A vanilla model's NDCG@10 on {{ $labels.dataset }} is below its own recent nights, by
            {{ printf "%.1f" $value }} times the limit; run
            `recdq history --dataset {{ $labels.dataset }}` to look for an incident in the days before.
          runbook: docs/runbooks.md#recdqaccuracydrop

  # Lists that are missing or all alike are less accurate too, so only one of these fires.
  - name: recdq-production
    rules:
      - alert: RecdqProductionCoverageDrop
        expr: group by (dataset) (recdq_evaluation_low{measure!="ndcg@10"} == 1)
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The production lists of {{ $labels.dataset }} reach fewer users, or far less of the
            catalogue, than they have been; `recdq evaluate` says what is wrong with them, and for
            whom.
          runbook: docs/runbooks.md#recdqproductioncoveragedrop

      - alert: RecdqProductionAccuracyDrop
        expr: |
          group by (dataset) (recdq_evaluation_low{measure="ndcg@10"} == 1)
          unless on (dataset) recdq_evaluation_low{measure!="ndcg@10"} == 1
        for: 5m
        keep_firing_for: 15m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The NDCG@10 of {{ $labels.dataset }}'s production lists is clearly below their earlier
            evaluations; `recdq evaluate` says for whom.
          runbook: docs/runbooks.md#recdqproductionaccuracydrop
