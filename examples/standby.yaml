# One replica works, and two stand by. There is no gate, so all three are Ready and a rollout finishes.
# Add no probe that only the working program can pass.
apiVersion: v1
kind: ServiceAccount
metadata: {name: mailer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: mailer-takes-locks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dlock-user}
subjects: [{kind: ServiceAccount, name: mailer}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer}
spec:
  replicas: 3
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      serviceAccountName: mailer
      volumes: [{name: dlock, emptyDir: {}}]
      initContainers:
        - name: install-dlock
          image: localhost/dlock:0.2.0 # the image that you gave the chart
          args: [install, /dlock]
          volumeMounts: [{name: dlock, mountPath: /dlock}]
      containers:
        - name: mailer
          image: busybox:1.37
          command: [/dlock/dlock, run, mailer, --]
          args: [sh, -c, 'echo "working with token $DLOCK_TOKEN"; sleep 86400']
          volumeMounts: [{name: dlock, mountPath: /dlock}]
