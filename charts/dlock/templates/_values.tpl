{{/* Gives each value that was left empty its default, in place. Every template begins with this. */}}
{{- define "dlock.fillValues" -}}
{{- range append (.Values.backends | default list) .Values }}
  {{- include "dlock.dropNulls" . }}
{{- end }}
{{- include "dlock.addMissing" (list .Values (.Files.Get "files/defaults.yaml" | fromYaml)) }}
{{- end }}

{{- define "dlock.dropNulls" -}}
{{- range $key, $value := omit . "global" }}
  {{- if kindIs "invalid" $value }}
    {{- $_ := unset $ $key }}
  {{- else if kindIs "map" $value }}
    {{- include "dlock.dropNulls" $value }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
Takes (list VALUES DEFAULTS). Unlike `merge`, it keeps false and 0. Resources come only with the
section that has them, because null is how a limit is taken away.
*/}}
{{- define "dlock.addMissing" -}}
{{- $values := first . }}
{{- range $key, $default := omit (last .) "resources" }}
  {{- if not (hasKey $values $key) }}
    {{- $_ := set $values $key $default }}
  {{- else if kindIs "map" $default }}
    {{- include "dlock.addMissing" (list (get $values $key) $default) }}
  {{- end }}
{{- end }}
{{- end }}
