# Values that switch on every part of the chart.
commonLabels: {team: platform}
image:
  pullSecrets: [{name: registry-login}]
operator:
  nodeSelector: {kubernetes.io/os: linux}
  podAnnotations: {example.com/owner: platform}
  env: [{name: TZ, value: UTC}]
http:
  enabled: true
  tls: {secretName: dlock-tls}
backends:
  - name: shop-redis
    url: redis://redis.shop:6379
    passwordSecret: {name: shop-redis, key: password}
    namespaces: [shop]
    lockPrefixes: ["resource_lock:"]
  - name: cache
    urlSecret: {name: cache, key: url}
    namespaces: ["*"]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, without: [DlockLongWait]}
grafanaDashboard: {enabled: true}
