apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  # A Pod that has waited too long fails the Job, and is not replaced.
  podFailurePolicy:
    rules: [{action: FailJob, onPodConditions: [{type: dlock.dev/Refused, status: "True"}]}]
  template:
    metadata:
      labels: {dlock.dev/lock: prod}
      annotations:
        dlock.dev/scope: Job
        dlock.dev/wait-timeout: 15m
        dlock.dev/note: "{{ .Release.Name }}, revision {{ .Release.Revision }}"
    spec:
      schedulingGates: [{name: dlock.dev/lock}]
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox:1.37
          command: [sh, -c, "echo migrating"]
