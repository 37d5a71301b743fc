{{- include "dlock.fillValues" . }}
{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- $allowsFirstRelease := include "dlock.allowsFirstRelease" . }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if $allowsFirstRelease }}
{{- include "dlock.admitFirstRelease" (first $crd.spec.versions) }}
{{- end }}
{{- $_ := set $crd.metadata "labels" (include "dlock.labels" $ | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" (dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
