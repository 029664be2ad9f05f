{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{ merge (dict) .Values.prometheusRule.labels (include "recdq.labels" . | fromYaml) | toJson }}
spec:
  groups: {{- (.Files.Get "files/rules.yml" | fromYaml).groups | required "files/rules.yml should be a symbolic link to the rules; check out with core.symlinks=true." | toYaml | nindent 4 }}
{{- end }}
