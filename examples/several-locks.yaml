# A Job that starts only when it has three locks. dlock takes them in one fixed order, so Jobs that
# name the same locks in different orders cannot deadlock.
apiVersion: batch/v1
kind: Job
metadata: {name: archive-orders}
spec:
  template:
    metadata:
      labels: {dlock.dev/lock: orders-table}
      annotations:
        dlock.dev/scope: Job
        dlock.dev/more-locks: |
          - archive-table
          - {lock: schema, mode: Shared}
    spec:
      schedulingGates: [{name: dlock.dev/lock}]
      restartPolicy: Never
      containers:
        - name: archive
          image: busybox:1.37
          command: [sh, -c, 'echo "$DLOCK_GRANTS"; sleep 5']
          env:
            - name: DLOCK_GRANTS # JSON with each lock's token and slot
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['dlock.dev/grants']"}}
