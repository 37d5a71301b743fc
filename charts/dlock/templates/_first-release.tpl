{{/*
The first release's operator cannot see a grant that went to its claim first. So the CRDs either refuse that operator,
or lack the field selector without which a later operator makes no such grant.
*/}}

{{/* Not empty if the CRDs are to accept that operator. */}}
{{- define "dlock.allowsFirstRelease" -}}
{{- if hasKey .Values.crds "allowFirstRelease" }}
  {{- if .Values.crds.allowFirstRelease }}yes{{ end }}
{{- else }}
  {{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "lockclaims.dlock.dev" }}
    {{- if not (has (dict "jsonPath" ".status.grantedAhead") ((first .spec.versions).selectableFields | default list)) }}yes{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Changes one version of a CRD, in place. */}}
{{- define "dlock.admitFirstRelease" -}}
{{- with .selectableFields }}
  {{- $_ := set $ "selectableFields" (without . (dict "jsonPath" ".status.grantedAhead")) }}
{{- end }}
{{- range $schema := compact (list .schema.openAPIV3Schema .schema.openAPIV3Schema.properties.status) }}
  {{- range $rule := get $schema "x-kubernetes-validations" | default list }}
    {{- if hasPrefix "the first release's operator" ($rule.message | default "") }}
      {{- $_ := set $schema "x-kubernetes-validations" (without (get $schema "x-kubernetes-validations") $rule) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
