{{- include "dlock.fillValues" . }}
{{- /* A CEL expression for the Pod, or Pod template, of the object that it is given. */}}
{{- define "dlock.podOf" -}}
request.kind.kind == 'Pod' ? dyn({{ . }}) :
request.kind.kind == 'CronJob' ? dyn({{ . }}).spec.jobTemplate.spec.template : dyn({{ . }}).spec.template
{{- end }}

{{- define "dlock.isLabelled" -}}
{{ . }}.?metadata.?labels[?'dlock.dev/lock'].hasValue()
{{- end }}

{{- define "dlock.isGated" -}}
{{ . }}.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'dlock.dev/lock')
{{- end }}

{{- /* The keys of dlock's among the labels or annotations of a thing. Takes (list THING FIELD). */}}
{{- define "dlock.keysOf" -}}
{{ first . }}.?metadata.?{{ last . }}.orValue({}).filter(key, key.startsWith('dlock.dev/'))
{{- end }}

{{- /* The binding, then the start of the policy. Takes (list $ NAME ACTION). */}}
{{- define "dlock.policy" -}}
{{- $root := first . }}
{{- $name := printf "%s-%s" (include "dlock.fullname" $root) (index . 1) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "dlock.labels" $root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ last . }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "dlock.labels" $root | nindent 4 }}
spec:
  # It sees every workload in the cluster, so a fault in it must not stop them.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
  variables:
    - name: pod
      expression: {{ include "dlock.podOf" "object" | quote }}
    - name: labelled
      expression: {{ include "dlock.isLabelled" "variables.pod" }}
    - name: gated
      expression: {{ include "dlock.isGated" "variables.pod" }}
{{- end }}

{{- if .Values.admissionPolicies.enabled }}
{{- include "dlock.policy" (list . "label-and-gate" "Deny") }}
    - name: old
      expression: {{ include "dlock.podOf" "oldObject" | quote }}
    - name: wasLabelled
      expression: oldObject != null && {{ include "dlock.isLabelled" "variables.old" }}
    - name: wasGated
      expression: oldObject != null && {{ include "dlock.isGated" "variables.old" }}
  # An update may leave a mistake as it was, and a Pod loses its gate when it is granted the lock.
  validations:
    - expression: >-
        !variables.labelled || variables.gated ||
        (variables.wasLabelled && (!variables.wasGated || request.kind.kind == 'Pod'))
      message: >-
        the Pod has the label dlock.dev/lock but not its gate, so it would run without the lock:
        add schedulingGates: [{name: dlock.dev/lock}] to the Pod's spec, or remove the label
    - expression: >-
        !variables.gated || variables.labelled || (variables.wasGated && !variables.wasLabelled)
      message: >-
        the Pod has the gate dlock.dev/lock but not its label, so it would wait for ever:
        add dlock.dev/lock: LOCK to the labels of the Pod or Pod template, or remove the gate
{{- include "dlock.policy" (list . "advice" "Warn") }}
    # A running Pod keeps its annotations when it loses its label, and the operator patches it.
    - name: isPodUpdate
      expression: request.kind.kind == 'Pod' && request.operation == 'UPDATE'
    - name: annotations
      expression: {{ include "dlock.keysOf" (list "variables.pod" "annotations") | quote }}
    - name: keysAndGates
      expression: >-
        variables.annotations + {{ include "dlock.keysOf" (list "variables.pod" "labels") }} +
        variables.pod.spec.?schedulingGates.orValue([]).map(gate, gate.name.startsWith('dlock.dev/'), gate.name)
    # What encloses the Pod template.
    - name: outer
      expression: >-
        request.kind.kind == 'Pod' ? [] :
        request.kind.kind == 'CronJob' ? [dyn(object), dyn(object).spec.jobTemplate] : [dyn(object)]
  validations:
    - expression: >-
        request.kind.kind != 'Deployment' || !variables.gated || dyn(object).spec.strategy.type == 'Recreate'
      message: >-
        a gated Deployment stalls its own rolling update, because the new Pod waits for the lock
        that the old one holds: set strategy: {type: Recreate}
    - expression: >-
        variables.labelled || variables.gated || !variables.outer.exists(it, {{ include "dlock.isLabelled" "it" }})
      message: >-
        the label dlock.dev/lock takes no lock here: put it on the Pod template, with the gate of the same name
    - expression: >-
        variables.outer.all(it, {{ include "dlock.keysOf" (list "it" "annotations") }}.all(key, key in variables.annotations))
      message: >-
        a dlock.dev annotation does nothing here: put it on the Pod template, which also needs the label
        dlock.dev/lock and the gate of the same name
    - expression: >-
        variables.labelled || variables.gated || variables.isPodUpdate || size(variables.keysAndGates) == 0
      messageExpression: >-
        'the Pod takes no lock, though it has ' + variables.keysAndGates[0] +
        ': that needs dlock.dev/lock both as a label and as a scheduling gate'
    - expression: >-
        variables.isPodUpdate ||
        !variables.pod.?metadata.?annotations[?'dlock.dev/lock-name'].orValue('').matches(r'[,;]|^\[')
      message: >-
        dlock.dev/lock-name looks like a list, but it is the name of one lock, which excludes none of those
        in the list: name a single lock, and take others with dlock run
{{- end }}
