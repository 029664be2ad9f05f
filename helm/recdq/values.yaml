image:
  repository: recdq # build docker/Dockerfile, and push it where your cluster can pull it
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The content of recdq.yaml. The chart sets `store`, and `logs.existingClaim` is at /logs.
settings: {}

# Secrets whose keys become the nightly job's variables, such as RECDQ_PRIVACY_KEY or a bucket's.
secrets: []
serviceAccountName: "" # an existing one, for a cloud identity in place of a bucket's keys

store:
  bucket: "" # s3://bucket/prefix or gs://bucket/prefix, in place of the volume below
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
  url: "" # where people reach it, for the alerts' links: https://recdq.example.com
  secrets: [] # its own variables: RECDQ_TOKEN for the reports, and keys that can read the bucket
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []

# For teams without Airflow: one job for each dataset, at its `schedule` in its `timezone`,
# and one that prunes it if it has `privacy.retention_days`.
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

# The metrics need no token. This lets only `from` reach the exporter, and lets it reach nothing
# but `egress`: a NetworkPolicy's rules, which a bucket needs for itself and for DNS.
networkPolicy:
  enabled: false
  egress: []
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
