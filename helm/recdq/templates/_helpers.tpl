{{/* Short enough to leave room for a dataset in a CronJob's 52 characters. */}}
{{- define "recdq.name" -}}
{{- $name := ternary .Release.Name (printf "%s-recdq" .Release.Name) (contains "recdq" .Release.Name) -}}
{{- if gt (len $name) 30 -}}
{{- printf "%s-%s" (trunc 23 $name) (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{- define "recdq.release" -}}
app.kubernetes.io/name: recdq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "recdq.labels" -}}
{{ include "recdq.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "recdq.exporter" -}}
{{ include "recdq.release" . }}
app.kubernetes.io/component: exporter
{{- end -}}

{{/* Takes the root context and the values of the exporter or of the CronJob. */}}
{{- define "recdq.pod" -}}
{{- $root := first . -}}
{{- $own := last . -}}
automountServiceAccountToken: false
{{- with $root.Values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
enableServiceLinks: false # or a Service named recdq would set RECDQ_PORT
securityContext: {{ toJson $root.Values.podSecurityContext }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "recdq.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "recdq.store" -}}
{{ .Values.store.bucket | default "/store" }}
{{- end -}}

{{/* Not empty if every pod must be on one node. */}}
{{- define "recdq.oneNode" -}}
{{ if and (not .Values.store.bucket) (eq .Values.store.accessMode "ReadWriteOnce") }}yes{{ end }}
{{- end -}}

{{/* Takes the names of secrets. */}}
{{- define "recdq.envFrom" -}}
envFrom: [{{ range . }}{secretRef: {name: {{ quote . }}}}, {{ end }}]
{{- end -}}

{{- define "recdq.volumes" -}}
- name: tmp
  emptyDir: {}
{{- if not .Values.store.bucket }}
- name: store
  persistentVolumeClaim:
    claimName: {{ .Values.store.existingClaim | default (printf "%s-store" (include "recdq.name" .)) | quote }}
{{- end }}
{{- end -}}
