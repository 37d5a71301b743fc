{{- include "dlock.fillValues" . }}
{{- /* The Lease is in one namespace, and a RoleBinding in a user's own cannot reach it. */}}
{{- if and .Values.userRoles.create .Values.userRoles.heartbeatGroup }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dlock-heartbeat
  labels:
    {{- include "dlock.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [dlock-installation]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dlock-heartbeat
  labels:
    {{- include "dlock.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dlock-heartbeat
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ .Values.userRoles.heartbeatGroup | quote }}
{{- end }}
