{{/*
A ServiceAccount, a Deployment and its disruption budget. Takes a dict:
  root       the chart's context
  component  "operator" or "http", which is also the key of its values
  container  the container's own fields
  volumes    the Pod's volumes
  checksum   changes when the Pods must restart
*/}}
{{- define "dlock.workload" -}}
{{- $root := .root }}
{{- $values := get $root.Values .component }}
{{- $self := list $root .component }}
{{- $selector := include "dlock.selector" $self }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "dlock.metadata" $self | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dlock.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml $selector) (include "dlock.labels" $root | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with merge (empty .checksum | ternary dict (dict "checksum/config" .checksum)) $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "dlock.fullname" $root }}-{{ .component }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml $root.Values.podSecurityContext | nindent 8 }}
      containers:
        - name: {{ .component }}
          image: {{ include "dlock.image" $root | quote }}
          imagePullPolicy: {{ $root.Values.image.pullPolicy }}
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            {{- prepend $values.env (dict "name" "RUST_LOG" "value" $root.Values.log.level) | toYaml | nindent 12 }}
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            {{- toYaml $root.Values.securityContext | nindent 12 }}
          {{- toYaml .container | nindent 10 }}
      {{- $optional := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- $_ := set $optional "imagePullSecrets" $root.Values.image.pullSecrets }}
      {{- $_ := set $optional "volumes" .volumes }}
      {{- range $field, $value := $optional }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
        {{- end }}
        {{- end }}
{{- if $values.disruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "dlock.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
