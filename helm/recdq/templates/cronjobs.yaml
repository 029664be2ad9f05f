{{- if .Values.cronJob.enabled }}
{{- $job := .Values.cronJob }}
{{- $resources := deepCopy $job.resources }}
{{- if $job.gpus }}
{{- $_ := mergeOverwrite $resources (dict "limits" (dict $job.gpuResource $job.gpus)) }}
{{- end }}
{{- range $dataset, $own := .Values.settings.datasets | default (dict "" dict) }}
{{- $settings := mergeOverwrite (deepCopy $.Values.settings) $own }}
{{- $_ := required "cronJob.enabled needs settings.log, or a log for each of settings.datasets." $settings.log }}
{{- range $kind := dig "privacy" "retention_days" "" $settings | empty | ternary (list "night") (list "night" "prune") }}
{{- $night := eq $kind "night" }}
{{- /* A dataset's name may be too long for Kubernetes, or have characters that it refuses. */}}
{{- $suffix := ternary $dataset (printf "prune.%s" $dataset) (or $night (not $dataset)) | default $kind }}
{{- if not (regexMatch "^[a-z0-9-]{0,20}[a-z0-9]$" $suffix) }}
{{- $suffix = printf "%s-%s" (regexReplaceAll "[^a-z0-9]+" (lower $suffix) "-" | trunc 14) (sha256sum $suffix | trunc 6) }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "recdq.name" $ }}-{{ $suffix }}
  labels: {{- include "recdq.labels" $ | nindent 4 }}
spec:
  schedule: {{ ternary ($settings.schedule | default "0 2 * * *") "0 0 * * *" $night | quote }}
  timeZone: {{ $settings.timezone | default "UTC" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: {{ int $job.retries }}
      activeDeadlineSeconds: {{ int $job.timeoutSeconds }}
      podFailurePolicy:
        rules:
          - action: FailJob # unreadable input and failed checks
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        metadata:
          labels:
            {{- include "recdq.release" $ | nindent 12 }}
            app.kubernetes.io/component: {{ $kind }}
        spec:
          {{- include "recdq.pod" (list $ $job) | nindent 10 }}
          restartPolicy: Never
          {{- if include "recdq.oneNode" $ }}
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {{- include "recdq.exporter" $ | nindent 22 }}
          {{- end }}
          containers:
            - name: {{ $kind }}
              {{- include "recdq.container" $ | nindent 14 }}
              args: [{{ ternary "run, --date, yesterday" "prune" $night }}{{ with $dataset }}, --dataset, {{ quote . }}{{ end }}]
              env:
                - {name: RECDQ_CONFIG, value: /etc/recdq/recdq.yaml}
              {{- include "recdq.envFrom" $.Values.secrets | nindent 14 }}
              resources: {{ ternary $resources $.Values.exporter.resources $night | toJson }}
              volumeMounts:
                - {name: settings, mountPath: /etc/recdq, readOnly: true}
                {{- if not $.Values.store.bucket }}
                - {name: store, mountPath: /store}
                {{- end }}
                - {name: tmp, mountPath: /tmp}
                {{- if $.Values.logs.existingClaim }}
                - {name: logs, mountPath: /logs, readOnly: true}
                {{- end }}
          volumes:
            {{- include "recdq.volumes" $ | nindent 12 }}
            - name: settings
              configMap: {name: {{ include "recdq.name" $ }}}
            {{- with $.Values.logs.existingClaim }}
            - name: logs
              persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
            {{- end }}
{{- end }}
{{- end }}
{{- end }}
