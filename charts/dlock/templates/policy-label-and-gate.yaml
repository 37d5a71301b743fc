{{- include "dlock.fillValues" . }}
{{- if .Values.admissionPolicies.enabled }}
{{- include "dlock.policy" (list . "label-and-gate" "Deny") }}
{{- include "dlock.oldVariables" . }}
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
{{- end }}
