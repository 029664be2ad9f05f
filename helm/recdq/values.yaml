image:
  repository: recdq # build docker/Dockerfile, and push it where your cluster can pull it
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The content of recdq.yaml. The store is always /store, and `logs.existingClaim` is at /logs.
settings: {}

# Secrets whose keys become the nightly job's variables, such as RECDQ_PUSHGATEWAY.
secrets: []

store:
  existingClaim: "" # without one, the chart makes a claim that outlives `helm uninstall`
  # Give an existing claim's mode too. ReadWriteOnce keeps the jobs on the exporter's node.
  accessMode: ReadWriteOnce
  size: 20Gi
  storageClass: "" # the cluster's default

logs:
  existingClaim: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 50000
  runAsGroup: 0
  fsGroup: 0
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

exporter:
  port: 9464
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []

# For teams without Airflow: one job for each dataset, at its `schedule` in its `timezone`.
cronJob:
  enabled: false
  retries: 2 # of an outage; bad data is not tried again
  timeoutSeconds: 21600
  gpus: 0 # more needs an image built with DEVICE=cuda
  gpuResource: nvidia.com/gpu
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 16Gi}
  nodeSelector: {}
  tolerations: []

# These two need the Prometheus Operator, and the labels by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 1m
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for the sidecar of Grafana's chart.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}

# The exporter has no login. This lets only `from` reach it, and lets it reach nothing.
networkPolicy:
  enabled: false
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
