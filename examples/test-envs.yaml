# A pool: each claim gets one of these, with its data.
apiVersion: dlock.dev/v1alpha1
kind: DistributedLock
metadata: {name: test-envs}
spec:
  items:
    - {name: red, data: {url: "https://red.test"}}
    - {name: blue, data: {url: "https://blue.test"}}
