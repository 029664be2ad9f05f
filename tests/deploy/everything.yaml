image: {tag: cuda, pullSecrets: [pull]}
settings:
  skip: [structure]
  benchmark: {models: [mostpop], recipes: [vanilla]}
  datasets:
    shop: {log: /logs/shop}
    Outlet_Store.EU: {log: /logs/shop, schedule: "30 4 * * *", timezone: Europe/Paris}
secrets: [recdq-variables]
logs: {existingClaim: events}
exporter: {port: 9500, url: "https://recdq.example", nodeSelector: {pool: gpu}, tolerations: [{operator: Exists}]}
cronJob: {enabled: true, gpus: 1}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboards: {enabled: true}
networkPolicy: {enabled: true}
