apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "recdq.name" . }}
  labels: {{- include "recdq.labels" . | nindent 4 }}
spec:
  replicas: 1
  {{- if eq .Values.store.accessMode "ReadWriteOnce" }}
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
          args: [serve, --store, /store]
          env:
            - {name: RECDQ_HOST, value: 0.0.0.0}
            - {name: RECDQ_PORT, value: "{{ int .Values.exporter.port }}"}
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
            - {name: store, mountPath: /store, readOnly: true}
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
