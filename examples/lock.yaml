# The short way: applying this takes the lock, and deleting it releases it.
apiVersion: dlock.dev/v1alpha1
kind: DistributedLock
metadata: {name: db-migration}
spec: {holder: alice, ttl: 10m}
