{{- include "dlock.fillValues" . }}
{{- /* Takes (list $ COMPONENT LABELS). */}}
{{- define "dlock.selectableMetadata" -}}
{{- $metadata := include "dlock.metadata" (initial .) | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels (last . | default dict) }}
{{- dict "metadata" $metadata | toYaml }}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "dlock.selectableMetadata" (list . "operator" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "dlock.selector" (list . "operator") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "dlock.selectableMetadata" (list . "alerts" .Values.prometheusRule.labels) }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- range $group.rules }}
        {{- if not (has .alert $.Values.prometheusRule.without) }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}

{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "dlock.selectableMetadata" (list . "dashboard" .Values.grafanaDashboard.labels) }}
data:
  dlock.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
