{{- include "dlock.fillValues" . }}
{{- if .Values.admissionPolicies.enabled }}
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
    - name: timesOut
      expression: variables.gated && 'dlock.dev/wait-timeout' in variables.annotations
    - name: job
      expression: "request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec : dyn(object).spec"
    # Pods that never end, and may keep each other waiting. A policy cannot see how many permits their lock has.
    - name: rivals
      expression: >-
        variables.gated && request.kind.kind in ['Deployment', 'StatefulSet', 'DaemonSet'] &&
        (variables.pod.?metadata.?annotations[?'dlock.dev/mode'].orValue('') != 'Shared' ||
        'dlock.dev/more-locks' in variables.annotations)
    - name: replicas
      expression: dyn(object).spec.?replicas.orValue(1)
    # Whether an update keeps every old Pod until a new one is ready. A Deployment rounds a percentage down.
    - name: surges
      expression: >-
        [dyn(object).spec].exists(spec, [spec.?strategy.orValue(spec.?updateStrategy.orValue({}))].exists(it,
        it.type == 'RollingUpdate' && !(string(it.?rollingUpdate.?maxSurge.orValue(0)) in ['0', '0%']) &&
        [string(it.rollingUpdate.maxUnavailable)].exists(most,
        most.endsWith('%') ? int(most.replace('%', '')) * variables.replicas < 100 : most == '0')))
  validations:
    - expression: "!variables.rivals || request.kind.kind != 'DaemonSet' && variables.replicas <= 1"
      messageExpression: >-
        'unless the lock has permits for all Pods of this gated ' + request.kind.kind +
        ', those that wait never become Ready, so no rollout finishes, whatever its strategy:' +
        ' for standbys, remove the label and the gate, and start the program with: dlock run LOCK -- PROGRAM'
    - expression: "!variables.rivals || !variables.surges"
      messageExpression: >-
        'unless the lock has a permit to spare, this gated ' + request.kind.kind +
        ' stalls its own rolling update, because the new Pod waits for the lock that an old one holds:' +
        ' set rollingUpdate: {maxSurge: 0, maxUnavailable: 1}'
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
        dlock.dev/lock-name looks like a list, but it is read as the name of one lock, so none of the listed
        locks is taken: name a single lock, and list the others in dlock.dev/more-locks
    - expression: "!variables.gated || !('dlock.dev/item' in variables.annotations)"
      message: >-
        the operator overwrites dlock.dev/item with the item that it grants: to ask for one, write dlock.dev/want-item
    - expression: >-
        !variables.timesOut || !(request.kind.kind in ['Job', 'CronJob']) ||
        variables.job.?backoffLimit.orValue(1) == 0 || variables.job.?backoffLimitPerIndex.orValue(1) == 0 ||
        variables.job.?podFailurePolicy.?rules.orValue([]).exists(rule,
        rule.?onPodConditions.orValue([]).exists(condition, condition.type == 'dlock.dev/Refused'))
      message: >-
        a Pod that exceeds dlock.dev/wait-timeout fails, and the Job then makes another Pod that waits again:
        to skip the turn, set backoffLimit: 0, or podFailurePolicy:
        {rules: [{action: FailJob, onPodConditions: [{type: dlock.dev/Refused, status: "True"}]}]}
    - expression: >-
        !variables.timesOut || request.kind.kind in ['Pod', 'Job', 'CronJob']
      messageExpression: >-
        'a Pod that exceeds dlock.dev/wait-timeout fails, and a ' + request.kind.kind +
        ' replaces failed Pods without end: remove the annotation, so that the Pod waits for its turn'
{{- end }}
