# Example routing for recdq's alerts. Put your own pager and ticket system in `receivers`.
route:
  receiver: tickets
  group_by: [alertname, dataset, incident] # or a new incident would send the others again
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 4d
  routes:
    - matchers: [severity = page]
      receiver: pager
      repeat_interval: 1d

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets

# The rules already give one alert for one cause. These hold back reminders of what a later alert
# has overtaken.
inhibit_rules:
  - source_matchers: [alertname =~ "RecdqExporterDown|RecdqMetricsAbsent"]
    target_matchers: [alertname = RecdqDatasetVanished]
  - source_matchers: [alertname = RecdqStale]
    target_matchers: [alertname = RecdqNoSoundNights]
    equal: [dataset]
  - source_matchers: [alertname =~ "RecdqStale|RecdqNoSoundNights"]
    target_matchers: [alertname =~ "Recdq.+", severity = ticket]
    equal: [dataset]
