apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{- include "recdq.labels" . | nindent 4 }}
data:
  recdq.yaml: |
    {{- mergeOverwrite (deepCopy .Values.settings) (dict "store" (include "recdq.store" .)) | toYaml | nindent 4 }}
