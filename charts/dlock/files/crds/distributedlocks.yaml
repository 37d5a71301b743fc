# Generated from src/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: distributedlocks.dlock.dev
spec:
  group: dlock.dev
  names:
    categories:
    - locks
    kind: DistributedLock
    plural: distributedlocks
    shortNames:
    - dlock
    singular: distributedlock
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.holder
      name: Holder
      type: string
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.token
      name: Token
      type: integer
    - jsonPath: .status.holders[0].acquiredAt
      name: Held-For
      type: date
    - jsonPath: .status.taken
      name: Taken
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.permits
      name: Permits
      priority: 1
      type: integer
    - jsonPath: .status.lockName
      name: Lock-Name
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A mutex, semaphore, read-write lock or pool. Take it by setting spec.holder, or
          queue for it with a LockClaim. Deleting it waits for the holders that have
          claims of their own, for a pending recovery, and for the end of a freeze.
        properties:
          spec:
            default: {}
            description: >-
              The lock's policy. Keep it in Git, except for `holder`, `frozen` and `freezes`,
              which change at run time.
            properties:
              allowedNamespaces:
                default: []
                description: "The other namespaces that may claim this lock, or `*` for all. Default: none. Removing one refuses its waiters and revokes its holders."
                items:
                  maxLength: 63
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: write names of namespaces (lower-case letters, digits and '-'), or "*" for all
                  rule: self.all(name, name.matches('^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$'))
              backend:
                description: >-
                  A Redis or memcached key that the lock also owns while it has holders, to
                  exclude programs that lock that key directly and dlock in other clusters. Cannot
                  change while the lock is held.
                nullable: true
                properties:
                  key:
                    description: "The key, after the backend's `keyPrefix`. Default: the lock's text as claims write it."
                    maxLength: 512
                    minLength: 1
                    nullable: true
                    type: string
                  name:
                    description: The backend's name in the operator's configuration.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              freezes:
                description: >-
                  Up to 9 more freezes, each with its own reason and end. The lock grants nothing
                  while any of them, or `frozen`, stands.
                items:
                  description: Why nothing new is granted, who decided that, and until when.
                  properties:
                    by:
                      description: >-
                        Who froze it, as that client reports it. The cluster's audit log is the
                        authority.
                      maxLength: 253
                      nullable: true
                      type: string
                    reason:
                      description: What everybody who is kept waiting is told.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write a few words for whoever is kept waiting
                        rule: self.trim() != ''
                    until:
                      description: "When it ends by itself, on the operator's clock, such as `2027-01-04T08:00:00Z`. Default: never."
                      format: date-time
                      nullable: true
                      pattern: ^[^.]*([.][0-9]{1,9}[^0-9].*)?$
                      type: string
                      x-kubernetes-validations:
                      - message: "that is too far away: leave until out for a freeze with no end"
                        rule: self < timestamp('9000-01-01T00:00:00Z')
                  required:
                  - reason
                  type: object
                maxItems: 9
                type: array
                x-kubernetes-list-map-keys:
                - reason
                x-kubernetes-list-type: map
              frozen:
                description: >-
                  While this is set nothing new is granted, holders finish and may re-enter, and
                  waiters keep their places. The Frozen condition turns true once no late grant can
                  happen. `dlock freeze` sets it, and waits for that.
                nullable: true
                properties:
                  by:
                    description: >-
                      Who froze it, as that client reports it. The cluster's audit log is the
                      authority.
                    maxLength: 253
                    nullable: true
                    type: string
                  reason:
                    description: What everybody who is kept waiting is told.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: write a few words for whoever is kept waiting
                      rule: self.trim() != ''
                  until:
                    description: "When it ends by itself, on the operator's clock, such as `2027-01-04T08:00:00Z`. Default: never."
                    format: date-time
                    nullable: true
                    pattern: ^[^.]*([.][0-9]{1,9}[^0-9].*)?$
                    type: string
                    x-kubernetes-validations:
                    - message: "that is too far away: leave until out for a freeze with no end"
                      rule: self < timestamp('9000-01-01T00:00:00Z')
                required:
                - reason
                type: object
              holder:
                description: >-
                  Set this to your name to take the lock, then wait for the Acquired condition.
                  Clearing it, or deleting the lock, releases it. The hold lasts for `ttl`, and the
                  lock is not taken again until this field is cleared or changed. Another name is
                  rejected until the field is cleared or the hold has ended.
                maxLength: 253
                nullable: true
                type: string
              items:
                description: >-
                  Makes the lock a pool of at most 200 named things, of which each claim gets
                  one. Removing, disabling or moving an item evicts nobody. An empty list grants
                  nothing.
                items:
                  description: One thing in a pool, such as a test environment.
                  properties:
                    data:
                      additionalProperties:
                        maxLength: 2048
                        type: string
                      description: "What its holder is given, such as a `url`: up to 16 keys and 2,048 bytes. Whoever may read the lock or a claim sees it, so it is no place for secrets."
                      maxProperties: 16
                      nullable: true
                      type: object
                      x-kubernetes-validations:
                      - message: >-
                          write keys of up to 58 letters, digits, '-', '_' and '.' that end with a letter
                          or a digit
                        rule: self.all(key, key.matches('^[-A-Za-z0-9_.]{0,57}[A-Za-z0-9]$'))
                      - message: "two keys give the same variable DLOCK_ITEM_..., as case is ignored and '-' and '.' become '_': rename one"
                        rule: >-
                          self.all(a, self.all(b, size(a) != size(b) || a >= b ||
                          a.upperAscii().replace('-', '_').replace('.', '_') != b.upperAscii().replace('-', '_').replace('.',
                          '_')))
                      - message: write at most 2048 bytes of values for one item, with no NUL character
                        rule: >-
                          self.all(key, !self[key].contains('\u0000')) && self.map(key,
                          bytes(self[key]).size()).sum() <= 2048
                    disabled:
                      description: Set this to a reason to stop granting the item. Its present holder keeps it.
                      maxLength: 256
                      nullable: true
                      type: string
                    name:
                      description: "Its name: up to 128 bytes of text. The name identifies the item, which has at most one holder."
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          write 1 to 128 bytes of text, with no control character and no space at either
                          end
                        rule: >-
                          self != '' && bytes(self).size() <= 128 && !self.matches('\\p{Cc}') && self ==
                          self.trim()
                  required:
                  - name
                  type: object
                maxItems: 200
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              maxHold:
                description: "A hold this old is revoked, such as `2h`. It also caps a claim's `ttl` and `minHold`. Default: no limit."
                maxLength: 64
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 1s to 720h'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string &&
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') && !self.matches('^[1-9][0-9]{7,}[hms]$') &&
                    duration(self) >= duration('1s') && duration(self) <= duration('720h')
              permits:
                default: 1
                description: >-
                  1 (the default) is a mutex, and N a semaphore of at most 1000. 0 closes the
                  lock to all new grants, Shared too. Shrinking evicts nobody.
                format: int32
                maximum: 1000.0
                minimum: 0.0
                type: integer
              recovery:
                default: Automatic
                description: "What follows an unclean end: an expiry, an abandoned claim, or a Pod that vanished while running. `Automatic` (the default) passes the permit on. `Manual` keeps it taken until that claim is deleted."
                enum:
                - Automatic
                - Manual
                type: string
              recoveryDelay:
                default: 0s
                description: "How long the permit stays taken after an unclean end (see `recovery`). Default: `0s`."
                maxLength: 64
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 0s to 720h'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string &&
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') && !self.matches('^[1-9][0-9]{7,}[hms]$') &&
                    duration(self) >= duration('0s') && duration(self) <= duration('720h')
              ttl:
                default: 30s
                description: "The TTL of `holder`, and of claims that name none: `1s` to `720h`, or `never`. Default: `30s`. A change applies to later claims only."
                maxLength: 64
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 1s to 720h; or write never'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string && (self == 'never' ||
                    (self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') &&
                    !self.matches('^[1-9][0-9]{7,}[hms]$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')))
            type: object
            x-kubernetes-validations:
            - fieldPath: .permits
              message: "a pool has one permit for each item: remove permits, or set it to 0 to close the pool"
              rule: "!has(self.items) || self.permits <= 1"
          status:
            description: Who has the lock. Only the operator writes it.
            nullable: true
            properties:
              backendKey:
                description: The backend key that this lock has, or is about to take or let go.
                nullable: true
                properties:
                  backend:
                    description: The backend's name.
                    type: string
                  claim:
                    description: The UID of the claim that the value names.
                    type: string
                  key:
                    description: The key, with the backend's `keyPrefix`.
                    type: string
                  retired:
                    description: True once nothing may be granted under this value, and the key is to be deleted.
                    type: boolean
                  value:
                    description: The key's value, which is never used again.
                    type: string
                required:
                - backend
                - claim
                - key
                - value
                type: object
              conditions:
                description: "`Ready`: says how the lock stands and what to do, and is false for a fault of the lock itself. `Acquired`: true only while `spec.holder` holds the lock. `Frozen`: true once a freeze has stopped every new grant."
                items:
                  description: One fact about the object, with its reason.
                  properties:
                    lastTransitionTime:
                      description: When the status or the reason last changed.
                      format: date-time
                      type: string
                    message:
                      description: What happened and what to do, for people.
                      type: string
                    reason:
                      description: Why, as one word for programs.
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      description: "`Acquired`, `Ready`, `Frozen`, `TTLCapped` or `AwaitingAcknowledgement`."
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              done:
                description: >-
                  The newest 100 keys of `once` whose work has succeeded since this object was
                  created, newest first. The namespace's DoneKeys objects remember all of them.
                  `dlock forget` drops one.
                items:
                  description: A key of `once` whose work has succeeded.
                  properties:
                    at:
                      description: When it was recorded.
                      format: date-time
                      type: string
                    holder:
                      description: Who did the work, cut if very long.
                      type: string
                    key:
                      description: The key.
                      type: string
                    stored:
                      description: "In a lock's status: true once the operator has copied it to a DoneKeys object, where it outlives the lock."
                      type: boolean
                    uid:
                      description: The UID of the claim that did it.
                      type: string
                    until:
                      description: When it lapses, by the claim's `rememberFor`.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - at
                  - holder
                  - key
                  - uid
                  type: object
                type: array
              doneCount:
                description: How many keys were ever added to `done`.
                format: int64
                type: integer
              ended:
                description: The `spec.holder` whose hold has ended. Another name may now be set.
                nullable: true
                type: string
              externalHolder:
                description: >-
                  The value of the backend key while another program, cluster or lock holds that
                  key and a claim waits for this lock.
                nullable: true
                type: string
              freezesOver:
                description: The `until` of each freeze in the spec whose time has passed.
                items:
                  format: date-time
                  type: string
                type: array
              history:
                description: The last five holds and how they ended, newest first.
                items:
                  description: A hold that is over.
                  properties:
                    acquiredAt:
                      description: When it began.
                      format: date-time
                      type: string
                    claim:
                      description: The claim's name.
                      type: string
                    endedAt:
                      description: When it ended.
                      format: date-time
                      type: string
                    holder:
                      description: The claim's holder.
                      type: string
                    outcome:
                      description: How it ended.
                      enum:
                      - Released
                      - Revoked
                      - Broken
                      - Expired
                      - PodVanished
                      type: string
                    token:
                      description: Its fencing token.
                      format: int64
                      type: integer
                  required:
                  - acquiredAt
                  - claim
                  - endedAt
                  - holder
                  - outcome
                  - token
                  type: object
                type: array
              holder:
                description: The oldest holder and how many more there are, for people.
                nullable: true
                type: string
              holderClaim:
                description: The claim that the operator files for `spec.holder`.
                nullable: true
                properties:
                  holder:
                    description: The `spec.holder` that it is for.
                    type: string
                  name:
                    description: The claim's name, recorded before it is filed.
                    type: string
                  uid:
                    description: The claim's UID, recorded before it is granted.
                    nullable: true
                    type: string
                required:
                - holder
                - name
                type: object
              holders:
                description: >-
                  Every hold that has a permit, oldest first. This includes holds that have ended
                  but still keep their permit.
                items:
                  description: >-
                    One claim's hold on the lock. It includes the facts that are still needed after
                    the claim is deleted.
                  properties:
                    acquiredAt:
                      description: When the hold began.
                      format: date-time
                      type: string
                    claim:
                      description: The claim's name.
                      type: string
                    ended:
                      description: Set once the hold has ended, while it still keeps its permit.
                      nullable: true
                      properties:
                        at:
                          description: When it ended.
                          format: date-time
                          type: string
                        awaitingRecovery:
                          description: True while the permit waits for a person to delete the claim.
                          type: boolean
                        claimLost:
                          description: "True if the claim is gone with no person having deleted it: with its namespace, or in a restore. Then only `dlock break --now` ends the wait for recovery."
                          type: boolean
                        outcome:
                          description: How it ended.
                          enum:
                          - Released
                          - Revoked
                          - Broken
                          - Expired
                          - PodVanished
                          type: string
                        rest:
                          description: "The permit stays taken this long after `at`: the lock's `recoveryDelay`, and first the TTL if the claim went with its namespace."
                          nullable: true
                          type: string
                      required:
                      - at
                      - outcome
                      type: object
                    freezeOverride:
                      description: Who let the hold pass a freeze, and why.
                      nullable: true
                      properties:
                        by:
                          description: Who, as that client reports it.
                          nullable: true
                          type: string
                        reason:
                          description: Why.
                          type: string
                      required:
                      - reason
                      type: object
                    holder:
                      description: The claim's holder, cut if very long.
                      type: string
                    item:
                      description: >-
                        The item of the pool that it has. A hold with no item keeps every item of a
                        pool taken.
                      nullable: true
                      type: string
                    job:
                      description: The Job whose Pods share this hold.
                      nullable: true
                      properties:
                        after:
                          description: >-
                            The UIDs of the claims on the locks that the Job takes before this one. If the
                            Job must queue for one of those locks again, it gives this lock back.
                          items:
                            type: string
                          type: array
                        begun:
                          description: >-
                            True once a Pod has been let through. From then on the hold lasts between
                            attempts too.
                          type: boolean
                        closed:
                          description: "Why no further Pod is recorded: `JobFinished`, `JobSuspended`, `JobDeleted` or `GivenBack`."
                          nullable: true
                          type: string
                        name:
                          description: The Job's name.
                          type: string
                        pods:
                          additionalProperties:
                            description: A Pod that may run under a Job's hold.
                            properties:
                              name:
                                description: Its name.
                                type: string
                              round:
                                description: >-
                                  How many times the Pod had given its locks back when it was recorded here. If
                                  it gives them back again, it leaves this hold.
                                format: int64
                                type: integer
                            required:
                            - name
                            type: object
                          description: >-
                            The Pods that may run under this hold, by UID. Each is recorded here before its
                            gate is lifted.
                          type: object
                        recorded:
                          default: 0
                          description: How many Pods were ever recorded.
                          format: int64
                          type: integer
                        uid:
                          description: The Job's UID.
                          type: string
                        vanished:
                          description: >-
                            A Pod that disappeared while it may have been running. It makes the end of the
                            hold unclean.
                          nullable: true
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                    minHold:
                      description: The permit stays taken this long after `acquiredAt`.
                      nullable: true
                      type: string
                    mode:
                      description: "`Exclusive` or `Shared`."
                      enum:
                      - Exclusive
                      - Shared
                      type: string
                    namespace:
                      description: The claim's namespace.
                      type: string
                    notStarted:
                      description: >-
                        Why the holding Pod or Job has not started. It is set no sooner than 10 s after
                        the grant. The Ready condition says more.
                      nullable: true
                      type: string
                    note:
                      description: >-
                        The start of the claim's note, kept for the history while the lock has at most
                        200 holders.
                      nullable: true
                      type: string
                    partEnded:
                      description: >-
                        How another claim of this hold ended, if that was unusual. The history gives it
                        as the end of the whole hold.
                      nullable: true
                      type: string
                    permits:
                      description: The permits taken. Re-entries share those of the hold that they entered.
                      format: int32
                      type: integer
                    pod:
                      additionalProperties:
                        type: string
                      description: The Pod whose end this hold waits for.
                      nullable: true
                      type: object
                    recovery:
                      description: The `recovery` of a claim in another namespace.
                      enum:
                      - Automatic
                      - Manual
                      type: string
                    reenters:
                      description: On a re-entry, the UID of the claim that began the hold.
                      nullable: true
                      type: string
                    revocation:
                      description: >-
                        Who asked for the revocation, and why. It is kept while the lock has at most
                        200 holders.
                      nullable: true
                      properties:
                        by:
                          description: Who, as that client reports it.
                          nullable: true
                          type: string
                        reason:
                          description: Why.
                          type: string
                      required:
                      - reason
                      type: object
                    revoked:
                      description: "Why the hold, with its re-entries, must stop: `Revoked`, `Preempted`, `MaxHoldExceeded` or `BackendLost`."
                      nullable: true
                      type: string
                    round:
                      description: >-
                        How many times the Pod in `pod` had given its locks back before this grant. If
                        it gives them back again, this hold ends.
                      format: int64
                      nullable: true
                      type: integer
                    slot:
                      description: The holder's slot.
                      format: int32
                      type: integer
                    token:
                      description: The holder's fencing token.
                      format: int64
                      type: integer
                    ttl:
                      description: >-
                        The TTL of a claim in another namespace. If that namespace is deleted, the
                        permit stays taken this long.
                      nullable: true
                      type: string
                    uid:
                      description: The claim's UID.
                      type: string
                    waitedMs:
                      description: How many milliseconds the claim waited for the grant.
                      format: int64
                      type: integer
                  required:
                  - acquiredAt
                  - claim
                  - holder
                  - mode
                  - namespace
                  - permits
                  - slot
                  - token
                  - uid
                  type: object
                type: array
              itemData:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: The data of each item in `holders`, as it was at the grant.
                type: object
              journal:
                description: >-
                  The newest part of `dlock history`, until the operator has copied it to a
                  LockHistory.
                nullable: true
                properties:
                  began:
                    description: >-
                      The lock's resourceVersion when this journal began. A new one begins after five
                      quiet minutes.
                    format: int64
                    type: integer
                  changedAt:
                    description: When it last changed.
                    format: date-time
                    type: string
                  freezes:
                    description: The last freezes, oldest first.
                    items:
                      description: One freeze. Long texts are cut.
                      properties:
                        by:
                          description: Who froze the lock.
                          nullable: true
                          type: string
                        endedAt:
                          description: When it ended, if it has.
                          format: date-time
                          nullable: true
                          type: string
                        frozenAt:
                          description: When an operator saw it.
                          format: date-time
                          type: string
                        reason:
                          description: Why.
                          type: string
                        until:
                          description: When it was to end by itself.
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - frozenAt
                      - reason
                      type: object
                    type: array
                  holds:
                    description: The last holds that lasted a second or ended unusually, oldest first.
                    items:
                      description: One hold that has ended. Long texts are cut.
                      properties:
                        acquiredAt:
                          description: When it began.
                          format: date-time
                          type: string
                        by:
                          description: Who ended it, if that was not its holder.
                          nullable: true
                          type: string
                        endedAt:
                          description: When an operator saw its end.
                          format: date-time
                          type: string
                        freezeOverride:
                          description: Who let it pass a freeze, and why.
                          nullable: true
                          properties:
                            by:
                              description: Who, as that client reports it.
                              nullable: true
                              type: string
                            reason:
                              description: Why.
                              type: string
                          required:
                          - reason
                          type: object
                        holder:
                          description: The claim's holder.
                          type: string
                        item:
                          description: The item of the pool that it had.
                          nullable: true
                          type: string
                        note:
                          description: The claim's note.
                          nullable: true
                          type: string
                        outcome:
                          description: "How it ended: `Released`, `Expired`, `Abandoned`, `PodVanished`, `Revoked`, `Preempted`, `MaxHoldExceeded`, `BackendLost`, `Broken` or `LockLost`."
                          type: string
                        reason:
                          description: Why it was broken, preempted or abandoned.
                          nullable: true
                          type: string
                        token:
                          description: Its fencing token.
                          format: int64
                          type: integer
                        waitedMs:
                          description: The milliseconds from its arrival to its grant.
                          format: int64
                          type: integer
                      required:
                      - acquiredAt
                      - endedAt
                      - holder
                      - outcome
                      - token
                      - waitedMs
                      type: object
                    type: array
                  listed:
                    description: How many of the holds in `totals` have ever been listed in `holds`.
                    format: int64
                    type: integer
                  totals:
                    description: All holds that have ended since it began.
                    properties:
                      heldMs:
                        description: The milliseconds that they held.
                        format: int64
                        type: integer
                      holds:
                        description: How many.
                        format: int64
                        type: integer
                      waitedMs:
                        description: The milliseconds that they waited.
                        format: int64
                        type: integer
                    required:
                    - heldMs
                    - holds
                    - waitedMs
                    type: object
                required:
                - began
                - changedAt
                - totals
                type: object
              lockName:
                description: The lock name that claims use, if it differs from the object's name.
                nullable: true
                type: string
              next:
                description: The first five waiters, in order. It may lag a second.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The `metadata.generation` that this status was computed from.
                format: int64
                nullable: true
                type: integer
              phase:
                description: "`Free`; `Held`; or `Blocked`, when it has no live holder and still cannot be taken. The Ready condition says why."
                enum:
                - Free
                - Held
                - Blocked
                type: string
              successor:
                description: >-
                  On a busy mutex, the waiter that may become Held as soon as the holder
                  releases, a moment before `holders` shows it.
                nullable: true
                properties:
                  claim:
                    description: The claim's name.
                    type: string
                  uid:
                    description: The claim's UID.
                    type: string
                  version:
                    description: >-
                      The claim's resourceVersion. Any later write to the claim cancels its place as
                      successor.
                    format: int64
                    type: integer
                required:
                - claim
                - uid
                - version
                type: object
              taken:
                description: "A summary for people, such as `3/3 (1 ended)`: the permits taken, the permits in all, and how many of the holds are revoked or have ended."
                nullable: true
                type: string
              token:
                description: The last fencing token that was granted.
                format: int64
                nullable: true
                type: integer
              tokenOffset:
                description: What was added to a resourceVersion to make that token.
                format: int64
                type: integer
              waiting:
                default: 0
                description: How many claims wait. It may lag a second.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: DistributedLock
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.holder
          messageExpression: "'taken by ' + oldSelf.spec.holder + ': wait until that hold is released or expires, or queue with a LockClaim'"
          rule: "!has(oldSelf.spec.holder) || oldSelf.spec.holder == '' || !has(self.spec.holder) || self.spec.holder == '' || self.spec.holder == oldSelf.spec.holder || (has(oldSelf.status) && has(oldSelf.status.ended) && oldSelf.status.ended == oldSelf.spec.holder)"
        - fieldPath: .spec.backend
          message: "backend cannot change while the lock is held: set permits to 0, wait for the holders, then change it"
          rule: >-
            has(self.spec.backend) == has(oldSelf.spec.backend) && (!has(self.spec.backend)
            || self.spec.backend == oldSelf.spec.backend) || !has(oldSelf.status) ||
            !has(oldSelf.status.holders)
    served: true
    storage: true
    subresources:
      status: {}
