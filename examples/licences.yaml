# Three licences. licensed-job.yaml uses them.
apiVersion: dlock.dev/v1alpha1
kind: DistributedLock
metadata: {name: licences}
spec: {permits: 3}
