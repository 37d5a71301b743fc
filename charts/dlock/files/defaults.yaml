# What a key means when it is left empty. Helm then drops its default, and no template can read values.yaml.
image: {repository: localhost/dlock, pullPolicy: IfNotPresent}
commonLabels: {}
log: {format: json, level: info}
crds: {install: true}
userRoles: {create: true, aggregate: true, heartbeatGroup: "system:authenticated"}
admissionPolicies: {enabled: true}
operator:
  replicas: 2
  disruptionBudget: true
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  env: []
backends: []
http:
  replicas: 2
  tls: {}
  service: {type: ClusterIP}
  disruptionBudget: true
  podLabels: {}
  podAnnotations: {}
  env: []
serviceMonitor: {interval: 30s}
prometheusRule: {without: []}
grafanaDashboard: {}
