{{/* With the longest suffix it can name a Service: 63 characters, no dot, and a letter first. */}}
{{- define "dlock.fullname" -}}
{{- $name := contains "dlock" .Release.Name | ternary .Release.Name (printf "%s-dlock" .Release.Name) -}}
{{- $name = .Values.fullnameOverride | default $name | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- /* Some clusters allow a digit first, and there a release keeps the names that it has. */ -}}
{{- if and (regexMatch "^[0-9]" $name) (not (lookup "v1" "Service" .Release.Namespace (print $name "-operator"))) -}}
{{- $name = print "dlock-" $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "dlock.labels" -}}
{{- $own := dict
  "app.kubernetes.io/name" "dlock"
  "app.kubernetes.io/instance" .Release.Name
  "app.kubernetes.io/version" .Chart.AppVersion
  "app.kubernetes.io/managed-by" .Release.Service
  "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") -}}
{{- merge $own .Values.commonLabels | toYaml -}}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "dlock.selector" -}}
app.kubernetes.io/name: dlock
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes (list $ COMPONENT). */}}
{{- define "dlock.metadata" -}}
{{- $root := first . -}}
name: {{ include "dlock.fullname" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "dlock.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "dlock.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "dlock.httpPort" -}}
{{- .Values.http.service.port | default (empty .Values.http.tls.secretName | ternary 80 443) -}}
{{- end }}

{{/* The operator's config file, and the Secret keys that it names as files. */}}
{{- define "dlock.backends" -}}
{{- $backends := list }}
{{- $sources := list }}
{{- range $index, $backend := deepCopy .Values.backends }}
  {{- if regexMatch "://[^/]*:[^@]+@" ($backend.url | default "") }}
    {{- fail (printf "backends[%d].url has a password, which a ConfigMap would show: use passwordSecret or urlSecret" $index) }}
  {{- end }}
  {{- range $field := list "url" "password" "sentinelPassword" "ca" "cert" "key" }}
    {{- with get $backend (print $field "Secret") }}
      {{- $path := printf "secrets/%d/%s" $index $field }}
      {{- $sources = append $sources (dict "secret" (dict "name" .name "items" (list (dict "key" .key "path" $path)))) }}
      {{- $_ := set (unset $backend (print $field "Secret")) (print $field "File") $path }}
    {{- end }}
  {{- end }}
  {{- $backends = append $backends $backend }}
{{- end }}
{{- dict "config" (dict "backends" $backends) "sources" $sources | toYaml }}
{{- end }}
