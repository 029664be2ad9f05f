{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{- include "recdq.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "recdq.exporter" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.from }}
      ports:
        - port: metrics
  {{- if and .Values.store.bucket (not .Values.networkPolicy.egress) }}
  {{- fail "With store.bucket, networkPolicy.egress must let the exporter reach the bucket." }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
