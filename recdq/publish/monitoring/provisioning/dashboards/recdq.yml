# Grafana loads every dashboard in `path`: mount or copy the `dashboards` folder there.
apiVersion: 1
providers:
  - name: recdq
    folder: recdq
    type: file
    options:
      path: /var/lib/grafana/dashboards
