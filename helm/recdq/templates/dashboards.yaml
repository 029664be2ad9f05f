{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "recdq.name" $ }}-{{ base $path | trimPrefix "recdq-" | trimSuffix ".json" }}-dashboard
  labels: {{ merge (dict) $.Values.dashboards.labels (include "recdq.labels" $ | fromYaml) | toJson }}
data: {{- ($.Files.Glob $path).AsConfig | nindent 2 }}
{{- else }}
{{- fail "files/dashboards should be a symbolic link to the dashboards; check out with core.symlinks=true." }}
{{- end }}
{{- end }}
