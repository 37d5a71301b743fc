# A key that is left empty (null) gets its default. The exceptions are resources, the security
# contexts and the dashboard's labels, where an empty key removes that setting.

image:
  # Where your nodes pull dlock from. The default is the name that `make image` gives it, which
  # works only where that image is loaded onto the nodes, as with kind.
  repository: localhost/dlock
  # Empty means the chart's appVersion.
  tag: ""
  # Pins the image, as in sha256:..., and overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Secrets for a private registry, as in [{name: registry-login}].
  pullSecrets: []

# Replaces the start of the objects' names, which is otherwise the release's name.
fullnameOverride: ""

# Labels for every object of the chart.
commonLabels: {}

# Serve only this namespace. The operator gets no rights outside it, except on the leader's Lease.
# Claims across namespaces are then refused. Empty serves the whole cluster.
watchNamespace: ""

# Every fencing token is higher than this. Tokens rise through a restore or a move by themselves, so
# set it only after a move from a cluster whose tokens have more than 16 digits. Write it in quotes.
tokenFloor: ""

log:
  # json or text.
  format: json
  # A level (error, warn, info, debug, trace), or a filter such as "info,dlock=debug".
  level: info

# crds, userRoles and admissionPolicies are cluster-wide: if a cluster has several releases,
# enable them in only one.
crds:
  # Install the CRDs, and the policy that shuts older operators out, and upgrade them with the release.
  # Uninstalling keeps the CRDs and all locks.
  install: true

userRoles:
  # The ClusterRoles dlock-viewer, dlock-user and dlock-admin.
  create: true
  # Add them to the built-in roles view, edit and admin.
  aggregate: true
  # Who may read the operator's heartbeat, by which a client tells a busy operator from none. "" binds nobody.
  heartbeatGroup: system:authenticated

admissionPolicies:
  # Reject a workload that has the dlock.dev/lock label or gate but not both, and warn of a gated
  # Deployment. Without this, a Pod that lacks the gate runs with no lock.
  enabled: true

operator:
  # One leads and the others stand by. With 0 nothing is granted and nothing held is lost.
  replicas: 2
  # Lets a drain take only one replica at a time.
  disruptionBudget: true
  # There is no CPU limit because throttling would delay every grant.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  # Keeps the operator running on a full node, as in system-cluster-critical.
  priorityClassName: ""
  # Where the Pods may run, as in a Pod's spec.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty spreads the replicas over nodes and zones where it can.
  topologySpreadConstraints: []
  # Added to the Pods.
  podLabels: {}
  podAnnotations: {}
  # More environment variables, as in a container's spec.
  env: []

# Redis and memcached servers that locks may name. Each is written as in the operator's config file
# (docs/backends.md), except that a key of a Secret in the release's namespace replaces each file:
# urlSecret, passwordSecret, sentinelPasswordSecret, caSecret, certSecret and keySecret.
#
#   - name: shop-redis
#     url: redis://redis.shop:6379
#     passwordSecret: {name: shop-redis, key: password}
#     namespaces: [shop]                # who may use it; "*" for all
#     keyPrefix: ""                     # goes before every key
#     lockPrefixes: ["resource_lock:"]  # locks that claims create with such a name get this backend
#     format: plain                     # or as a library writes: redisson, spring, python-redis-lock
#   - name: shop-cache
#     url: memcache://cache-0.shop:11211,cache-1.shop:11211
#     namespaces: [shop]
#     hash: rendezvous                  # how your other clients pick a key's server
backends: []

http:
  # Run the HTTP API. It has no rights of its own: it acts with each caller's token.
  enabled: false
  # It keeps no state, so any number will do.
  replicas: 2
  tls:
    # A Secret of type kubernetes.io/tls. Without one, callers' tokens cross the network unencrypted.
    secretName: ""
  service:
    # ClusterIP, NodePort or LoadBalancer.
    type: ClusterIP
    # 0 means 443 with TLS and 80 without.
    port: 0
    # SingleStack, PreferDualStack or RequireDualStack. Empty means PreferDualStack for a ClusterIP, and
    # one IP family for the other types, so that no address is exposed that you did not ask for.
    ipFamilyPolicy: ""
    # Added to the Service, such as a load balancer's settings.
    annotations: {}
  # The rest mean the same as under `operator`.
  disruptionBudget: true
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  podLabels: {}
  podAnnotations: {}
  env: []

# For all Pods. These pass the restricted Pod Security level.
# On OpenShift, which picks the ids itself, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# For all containers.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceMonitor:
  # Have the Prometheus Operator scrape the operator's metrics.
  enabled: false
  # How often.
  interval: 30s
  # The labels by which your Prometheus selects ServiceMonitors.
  labels: {}

prometheusRule:
  # Give the alerts of files/alerts.yaml to the Prometheus Operator.
  enabled: false
  # Names of alerts to leave out, as in [DlockLongWait].
  without: []
  # The labels by which your Prometheus selects rules.
  labels: {}

grafanaDashboard:
  # Put files/dashboard.json in a ConfigMap for Grafana's sidecar.
  enabled: false
  # The labels by which the sidecar selects dashboards.
  labels: {grafana_dashboard: "1"}
