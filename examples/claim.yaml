# The general way: each `kubectl create` of this joins the lock's queue.
apiVersion: dlock.dev/v1alpha1
kind: LockClaim
metadata: {generateName: release-}
spec: {lock: db-migration, holder: bob, ttl: 10m, waitTimeout: 15m}
