"""The source of monitoring/dashboards. `python -m recdq.publish.dashboards` writes them again.

Only developers run this, so Grafana's SDK is in the `dev` extra.
"""
