# Grafana's data source. `url` is your Prometheus, as Grafana's server reaches it.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: recdq-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
