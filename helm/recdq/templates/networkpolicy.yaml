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
{{- end }}
