{{- if not (or .Values.store.bucket .Values.store.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "recdq.name" . }}-store
  labels: {{- include "recdq.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # the drift baseline takes weeks to learn again
spec:
  accessModes: [{{ .Values.store.accessMode }}]
  {{- with .Values.store.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.store.size }}
{{- end }}
