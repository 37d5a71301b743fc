# Two different CronJobs that never run at the same time.
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "0 2 * * *"
  # Keeps runs from piling up in the queue while the other one is slow.
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {dlock.dev/lock: orders-table}
          annotations:
            # The Job keeps the lock between a failure and its retry. Without this each Pod queues by itself.
            dlock.dev/scope: Job
            dlock.dev/note: nightly backup # for whoever waits
        spec:
          schedulingGates: [{name: dlock.dev/lock}]
          restartPolicy: Never
          containers:
            - name: backup
              image: busybox:1.37
              command: [sh, -c, "echo backing up; sleep 5"]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: vacuum}
spec:
  schedule: "0 */6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {dlock.dev/lock: orders-table}
          annotations:
            dlock.dev/scope: Job
            dlock.dev/note: vacuum
        spec:
          schedulingGates: [{name: dlock.dev/lock}]
          restartPolicy: Never
          containers:
            - name: vacuum
              image: busybox:1.37
              command: [sh, -c, "echo vacuuming; sleep 5"]
