{{- include "dlock.fillValues" . }}
{{- /* A validation of one annotation, whose trimmed text is `value`. Takes (list NAME TEST MESSAGE). */}}
{{- define "dlock.checkAnnotation" }}
{{- $key := print "dlock.dev/" (first .) }}
    - expression: {{ printf "!('%s' in variables.edited) || [variables.annotations['%s'].trim()].all(value, %s)" $key $key (index . 1) | quote }}
      message: {{ printf "the annotation %s %s" $key (last .) | quote }}
{{- end }}

{{- $usersWrite := list "mode" "permits" "priority" "lock-namespace" "lock-name" "scope" "more-locks" "wait-timeout" "want-item" "note" }}
{{- $operatorWrites := list "token" "slot" "grants" "progress" "item" }}
{{- if .Values.admissionPolicies.enabled }}
{{- include "dlock.policy" (list . "annotations" "Deny") }}
{{- include "dlock.oldVariables" . }}
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    # Only a Pod at the gate is kept from running by a mistake, and an update may leave one as it was.
    - name: edited
      expression: >-
        !variables.gated ? [] : {{ include "dlock.keysOf" (list "variables.pod" "annotations") }}.filter(key,
        !variables.wasGated || variables.old.?metadata.?annotations[?key] != variables.annotations[?key])
    - name: unknown
      expression: >-
        variables.edited.filter(key, !key.startsWith('dlock.dev/item.') &&
        !(key.split('/')[1] in {{ concat $usersWrite $operatorWrites | toJson }}))
    - name: isOfJob
      expression: >-
        request.kind.kind in ['Job', 'CronJob'] || request.kind.kind == 'Pod' &&
        variables.pod.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false) && owner.apiVersion.startsWith('batch/') && owner.kind == 'Job')
  # Each of these would keep the gate shut. The operator judges whatever they let through.
  validations:
    - expression: size(variables.unknown) == 0
      messageExpression: >-
        variables.unknown[0] + ' is not an annotation that dlock knows, so the Pod would never start:
        use {{ initial $usersWrite | join ", " }} or {{ last $usersWrite }}'
{{- include "dlock.checkAnnotation" (list "mode"
  `value in ['Exclusive', 'Shared']`
  "names no mode: write Exclusive or Shared") }}
{{- include "dlock.checkAnnotation" (list "permits"
  `value.matches(r'^\+?0*([1-9][0-9]{0,2}|1000)$')`
  "is no number of permits: write a whole number from 1 to 1000") }}
{{- include "dlock.checkAnnotation" (list "priority"
  `value.matches('^[-+]?0*[0-9]{1,10}$') && int(value) >= -2147483648 && int(value) <= 2147483647`
  "is no priority: write a whole number from -2147483648 to 2147483647") }}
{{- include "dlock.checkAnnotation" (list "lock-namespace"
  `value.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')`
  "cannot name a namespace: write the lock's namespace, or remove the annotation to use the Pod's own") }}
{{- include "dlock.checkAnnotation" (list "scope"
  `value in ['Pod', 'Job']`
  "names no scope: write Pod or Job") }}
{{- include "dlock.checkAnnotation" (list "scope"
  `value != 'Job' || variables.isOfJob`
  "is Job, but no Job controls the Pod, so it would never start: remove the annotation, or run the Pod as a Job") }}
{{- /* duration() fails on a huge number, and a test that fails lets the object through. */}}
{{- $huge := `^[1-9]([0-9]{3,}h|[0-9]{7,}[ms]$)` }}
{{- $duration := `^\+?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|[uµμ]s|ms|s|m|h))+)$` }}
{{- include "dlock.checkAnnotation" (list "wait-timeout"
  (printf `value.matches(r'%s') && !value.matches('%s') && duration(value) <= duration('720h')` $duration $huge)
  "is no duration from 0s to 720h: write a number and a unit (ms, s, m or h), such as 90s or 1h30m, or 0s not to wait") }}
{{- include "dlock.checkAnnotation" (list "want-item"
  `value != '' && size(bytes(value)) <= 128 && !value.matches(r'\p{Cc}')`
  "cannot name an item: write the name of an item in the pool, or remove the annotation to take any item") }}
{{- include "dlock.checkAnnotation" (list "note"
  `size(value) <= 1024`
  "is too long: shorten it to at most 1024 characters") }}
{{- /* CEL cannot read YAML. A comment, a tag or an anchor leaves the list to the operator. */}}
{{- include "dlock.checkAnnotation" (list "more-locks"
  `value.matches(r'(?s)^((~|null|\[.*\])?$|-\s|---|[!&%])|#')`
  "is not a YAML list: write it as \"[db, cache]\", with the quotes") }}
{{- $quoted := `"(?:[^"\\]|\\.)*"|\x27(?:[^\x27]|\x27\x27)*\x27` }}
{{- $flowItem := printf `(?:\{(?:%s|[^}])*\}|%s|[^\s,\[\]])[^,]*` $quoted $quoted }}
{{- include "dlock.checkAnnotation" (list "more-locks"
  (printf `size(value.startsWith('[') && !value.contains('#') ? value.findAll(r'%s') : value.findAll(r'(?m)^ *-\s')) <= 10` $flowItem)
  "lists more than ten locks: name fewer, or let one lock stand for several") }}
{{- end }}
