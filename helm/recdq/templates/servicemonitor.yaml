{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{ merge (dict) .Values.serviceMonitor.labels (include "recdq.labels" . | fromYaml) | toJson }}
spec:
  selector:
    matchLabels: {{- include "recdq.exporter" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: recdq} # the rules look for this name
{{- end }}
