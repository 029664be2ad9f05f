apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{- include "recdq.labels" . | nindent 4 }}
spec:
  replicas: 1
  {{- if include "recdq.oneNode" . }}
  strategy: {type: Recreate} # a second pod on another node could not mount the store
  {{- end }}
  selector:
    matchLabels: {{- include "recdq.exporter" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "recdq.exporter" . | nindent 8 }}
    spec:
      {{- include "recdq.pod" (list . .Values.exporter) | nindent 6 }}
      containers:
        - name: exporter
          {{- include "recdq.container" . | nindent 10 }}
          args: [serve, --store, {{ include "recdq.store" . | quote }}]
          env:
            - {name: RECDQ_HOST, value: 0.0.0.0}
            - {name: RECDQ_PORT, value: "{{ int .Values.exporter.port }}"}
            {{- with .Values.exporter.url }}
            - {name: RECDQ_URL, value: {{ quote . }}}
            {{- end }}
          {{- include "recdq.envFrom" .Values.exporter.secrets | nindent 10 }}
          ports:
            - {name: metrics, containerPort: {{ int .Values.exporter.port }}}
          startupProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          # An unreadable store fails /healthz, and a restart would not mend it.
          livenessProbe:
            tcpSocket: {port: metrics}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.exporter.resources }}
          volumeMounts:
            {{- if not .Values.store.bucket }}
            - {name: store, mountPath: /store, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes: {{- include "recdq.volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{- include "recdq.exporter" . | nindent 4 }}
spec:
  selector: {{- include "recdq.exporter" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int .Values.exporter.port }}, targetPort: metrics}
