# Ten Jobs on three licences; the slot tells each which licence is its own.
#   kubectl apply -f examples/licences.yaml
#   for i in $(seq 10); do kubectl create -f examples/licensed-job.yaml; done
apiVersion: batch/v1
kind: Job
metadata: {generateName: render-}
spec:
  template:
    metadata:
      labels: {dlock.dev/lock: licences}
    spec:
      schedulingGates: [{name: dlock.dev/lock}]
      restartPolicy: Never
      containers:
        - name: render
          image: busybox:1.37
          command: [sh, -c, 'echo "licence $DLOCK_SLOT token $DLOCK_TOKEN"; sleep 5']
          env:
            - name: DLOCK_SLOT
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['dlock.dev/slot']"}}
            - name: DLOCK_TOKEN
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['dlock.dev/token']"}}
