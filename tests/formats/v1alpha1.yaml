# A lock and a claim with every stored field. Add to this file; never change what it has.
lock:
  metadata:
    namespace: shop
    name: order-42-abc
    uid: 11111111-1111-4111-8111-111111111111
    resourceVersion: "920"
    generation: 3
    creationTimestamp: "2026-12-01T10:00:00Z"
    finalizers: [dlock.dev/holders]
    annotations: {dlock.dev/break-now: "a, b"}
  spec:
    permits: 2
    ttl: 10m
    maxHold: 1h30m
    recovery: Manual
    recoveryDelay: 30s
    allowedNamespaces: [billing]
    backend: {name: shop-redis, key: "order:42"}
    holder: alice
  status:
    phase: Held
    holder: alice
    holders:
      - claim: first
        namespace: billing
        uid: 22222222-2222-4222-8222-222222222222
        holder: alice
        mode: Shared
        permits: 1
        slot: 1
        token: 900
        acquiredAt: "2026-12-01T10:05:00.25Z"
        reenters: 33333333-3333-4333-8333-333333333333
        pod: {name: job-x, uid: 44444444-4444-4444-8444-444444444444}
        notStarted: ErrImagePull
        minHold: 50s
        revoked: MaxHoldExceeded
        ended: {outcome: PodVanished, at: "2026-12-01T10:06:00Z", rest: 30s, awaitingRecovery: true}
    waiting: 1
    next: [bob]
    token: 900
    history:
      - {claim: old, holder: bob, token: 850, acquiredAt: "2026-12-01T10:01:00Z", endedAt: "2026-12-01T10:02:00Z", outcome: Released}
    lockName: "order:42"
    holderClaim: {name: first, uid: 22222222-2222-4222-8222-222222222222, holder: alice}
    ended: alice
    backendKey: {backend: shop-redis, key: "order:42", value: "dlock:alice:1:899", claim: "2", retired: true}
    externalHolder: old-service
    conditions:
      - {type: Ready, status: "True", reason: Held, message: Held., lastTransitionTime: "2026-12-01T10:05:00Z"}
    observedGeneration: 3
claim:
  metadata:
    namespace: billing
    name: first
    uid: 22222222-2222-4222-8222-222222222222
    resourceVersion: "910"
    generation: 4
    creationTimestamp: "2026-12-01T10:04:00Z"
    labels: {dlock.dev/created-for: pod}
  spec:
    lock: "order:42"
    lockNamespace: shop
    holder: alice
    note: a refund
    mode: Shared
    permits: 1
    ttl: never
    waitTimeout: 0s
    minHold: 50s
    priority: -1
    reenters: {name: outer, uid: 33333333-3333-4333-8333-333333333333}
    recovery: Manual
    pod: {name: job-x, uid: 44444444-4444-4444-8444-444444444444}
    renewTime: anything
    revoke: stuck
  status:
    phase: Revoked
    holder: alice
    token: 900
    slot: 1
    ttl: 10m
    acquiredAt: "2026-12-01T10:05:00.25Z"
    arrival: 890
    deadline: {generation: 4, at: "2026-12-01T10:15:01Z"}
    confirmedGeneration: 3
    createdLock: true
    conditions:
      - {type: Acquired, status: "False", reason: Revoked, message: Stop., lastTransitionTime: "2026-12-01T10:05:30Z"}
