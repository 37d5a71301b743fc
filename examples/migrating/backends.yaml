# For `dlock operator --config`: the caches that the old code locks in, until the last of it is gone.
backends:
  - name: redis
    url: redis://redis.shop:6379
    namespaces: [shop]
    lockPrefixes: ["resource_lock:"]
  - name: memcached
    url: memcache://memcached.shop:11211
    namespaces: [shop]
    lockPrefixes: ["job:"]
