# A CronJob that skips its turn while the lock is taken, as by the backup of cronjobs.yaml.
apiVersion: batch/v1
kind: CronJob
metadata: {name: statistics}
spec:
  schedule: "*/10 * * * *"
  jobTemplate:
    spec:
      # The Pod that gave up ends Failed. Without this rule the Job would make another, and wait again.
      podFailurePolicy:
        rules: [{action: FailJob, onPodConditions: [{type: dlock.dev/Refused, status: "True"}]}]
      template:
        metadata:
          labels: {dlock.dev/lock: orders-table}
          annotations:
            dlock.dev/wait-timeout: 10s # 0s would not wait at all
        spec:
          schedulingGates: [{name: dlock.dev/lock}]
          restartPolicy: Never
          containers:
            - name: statistics
              image: busybox:1.37
              command: [sh, -c, "echo counting orders"]
