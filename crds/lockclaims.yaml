# Generated from src/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lockclaims.dlock.dev
spec:
  group: dlock.dev
  names:
    categories:
    - locks
    kind: LockClaim
    plural: lockclaims
    shortNames:
    - lc
    singular: lockclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.lock
      name: Lock
      type: string
    - jsonPath: .status.holder
      name: Holder
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Acquired")].reason
      name: Reason
      type: string
    - jsonPath: .status.token
      name: Token
      type: integer
    - jsonPath: .status.ttl
      name: TTL
      type: string
    - jsonPath: .status.deadline.at
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.slot
      name: Slot
      priority: 1
      type: integer
    - jsonPath: .status.item
      name: Item
      priority: 1
      type: string
    - jsonPath: .spec.note
      name: Note
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Acquired")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One request for a DistributedLock. Create it to queue, wait for its Acquired
          condition, and delete it to release the lock or leave the queue. The claim's UID
          identifies the owner of the hold.
        properties:
          spec:
            description: >-
              What is asked for. Only `renewTime`, `ttl`, `revoke`, `abandon` and `done` may
              change after creation.
            properties:
              abandon:
                description: >-
                  Set this to a reason when the holder has stopped with its work unfinished. The
                  claim ends at once as Expired, with reason `Abandoned`, so `recovery` and
                  `recoveryDelay` apply. Cannot be changed or unset, and cannot go with `pod`.
                maxLength: 1024
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: "abandon is set already, and cannot change: leave it as it is"
                  rule: self == oldSelf
              done:
                description: >-
                  Set this to true when the work of `once` has succeeded, and do not delete the
                  claim. The operator records the key, then ends the claim as Released, with reason
                  `Done`. The field counts only on a claim that was granted and is not final.
                  Cannot be unset, and cannot go with `pod` or `abandon`.
                type: boolean
              enclosing:
                description: >-
                  The names of the claims that stay held while this one waits, such as those in
                  `DLOCK_CLAIM`. By them the operator finds a deadlock, and ends it with reason
                  `Deadlock`.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
              follows:
                description: "Of several locks that are taken together: the name of the earlier claim that has `supersede`. While this claim waits, it is Refused with reason `Superseded` when a newer claim waits behind that one."
                maxLength: 253
                nullable: true
                type: string
              holder:
                description: "A label that tells people who asks. Claims with the same label still exclude each other. Default: the claim's name."
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: "holder cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              item:
                description: "The item of a pool that it wants. Default: any. Refused with reason `UnknownItem` if the pool has no such item. It waits while the item is disabled."
                maxLength: 128
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    write 1 to 128 bytes of text, with no control character and no space at either
                    end
                  rule: >-
                    self != '' && bytes(self).size() <= 128 && !self.matches('\\p{Cc}') && self ==
                    self.trim()
                - message: "item cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              job:
                description: "Set by the operator, beside `pod`, for a Pod with `dlock.dev/scope: Job`. All Pods of this Job share the hold, and `pod` is only the first that asked."
                nullable: true
                properties:
                  name:
                    description: Its `metadata.name`.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: "write the object's metadata.name: lower-case letters, digits, '-' and '.'"
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  uid:
                    description: Its `metadata.uid`.
                    maxLength: 36
                    minLength: 1
                    pattern: ^[-0-9a-zA-Z]+$
                    type: string
                required:
                - name
                - uid
                type: object
                x-kubernetes-validations:
                - message: "job cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              lock:
                description: "The lock: any text of up to 512 bytes without control characters, such as `db` or `/data/a.csv`. A valid object name is the DistributedLock's name; other text maps to a slug plus a hash. A missing lock is created."
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: >-
                    write 1 to 512 bytes of text with no control character, such as a tab or a line
                    break
                  rule: self != '' && bytes(self).size() <= 512 && !self.matches('\\p{Cc}')
                - message: "lock cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              lockNamespace:
                description: >-
                  The lock's namespace, if it is not the claim's. That lock must exist and list
                  this namespace in `allowedNamespaces`.
                maxLength: 63
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: "write the name of a namespace: lower-case letters, digits and '-'"
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                - message: "lockNamespace cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              minHold:
                description: >-
                  The permit stays taken this long after the grant, even if released sooner, such
                  as `50s`. The lock's `maxHold` caps it.
                maxLength: 64
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 0s to 720h'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string &&
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') && !self.matches('^[1-9][0-9]{7,}[hms]$') &&
                    duration(self) >= duration('0s') && duration(self) <= duration('720h')
                - message: "minHold cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              mode:
                default: Exclusive
                description: "`Exclusive` (the default) takes as many of the lock's permits as `permits` says. `Shared` claims hold together, and never beside an Exclusive one."
                enum:
                - Exclusive
                - Shared
                type: string
                x-kubernetes-validations:
                - message: "mode cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              note:
                description: Why the lock is held, for people.
                maxLength: 1024
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: "note cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              once:
                description: "A key for work that must succeed only once: any text of up to 253 bytes. If its work has succeeded under this lock's name, the claim is Refused at once with reason `AlreadyDone`. It needs a mutex."
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write 1 to 253 bytes of text, such as a version or a date
                  rule: self != '' && bytes(self).size() <= 253
                - message: "once cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              overrideFreeze:
                description: >-
                  Why this claim is to pass every freeze. It waits with reason
                  `OverrideNotRecorded` until a dlock-admin has given the lock the annotation
                  `dlock.dev/override-UID`, with this claim's UID, and is Refused after 30 s without that.
                maxLength: 1024
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a few words for whoever is kept waiting
                  rule: self.trim() != ''
                - message: "overrideFreeze cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              permits:
                default: 1
                description: "How many of the lock's permits an Exclusive claim takes. Default: 1. A claim for more than the lock has waits with reason `ExceedsPermits` and blocks nobody."
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: "permits cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              pod:
                description: "A Pod in this namespace. The hold ends when that Pod finishes or is gone, and not before: it has no TTL, and outlives the claim's deletion."
                nullable: true
                properties:
                  name:
                    description: Its `metadata.name`.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: "write the object's metadata.name: lower-case letters, digits, '-' and '.'"
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  uid:
                    description: Its `metadata.uid`.
                    maxLength: 36
                    minLength: 1
                    pattern: ^[-0-9a-zA-Z]+$
                    type: string
                required:
                - name
                - uid
                type: object
                x-kubernetes-validations:
                - message: "pod cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              preempt:
                description: "With `supersede`: also revokes the group's holders that it would supersede, with reason `Preempted`. Nobody is preempted while the lock is frozen or closed."
                type: boolean
                x-kubernetes-validations:
                - message: "preempt cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              priority:
                default: 0
                description: "Higher priorities are served first, equal ones in order of arrival. Default: 0. No holder is evicted."
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
                x-kubernetes-validations:
                - message: "priority cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              recovery:
                description: "`Manual` keeps the permit taken after this claim expires, until the claim is deleted. Refused on a lock with `maxHold`. Default: the lock's. If the lock says `Manual`, a claim cannot override it with `Automatic`."
                enum:
                - Automatic
                - Manual
                type: string
                x-kubernetes-validations:
                - message: "recovery cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              reenters:
                description: "A Held claim on the same lock, in this namespace. This claim re-enters that hold: it is granted at once, and shares the hold's token, permits, age and revocation. The permits are free when all claims of the hold have ended. Refused if the named claim is not Held, or is Shared while this claim is not."
                nullable: true
                properties:
                  name:
                    description: Its `metadata.name`.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: "write the object's metadata.name: lower-case letters, digits, '-' and '.'"
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  uid:
                    description: Its `metadata.uid`.
                    maxLength: 36
                    minLength: 1
                    pattern: ^[-0-9a-zA-Z]+$
                    type: string
                required:
                - name
                - uid
                type: object
                x-kubernetes-validations:
                - message: "reenters cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              rememberFor:
                description: "With `once`: how long the key is remembered after its work has succeeded, from `1s` to `720h`. Then the work may run again. Default: for ever."
                maxLength: 64
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 1s to 720h'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string &&
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') && !self.matches('^[1-9][0-9]{7,}[hms]$') &&
                    duration(self) >= duration('1s') && duration(self) <= duration('720h')
                - message: "rememberFor cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              renewTime:
                description: >-
                  Any change is a renewal. The value is never compared with a clock. A waiter
                  that sets this field must renew within its TTL or 30 s, whichever is less; a waiter
                  without it waits until `waitTimeout`. dlock's clients end the value with `
                  dlock.dev/unacknowledged` until they have seen the grant.
                maxLength: 128
                nullable: true
                type: string
              revoke:
                description: >-
                  Set this to a reason to ask the holder to stop. Its renewals no longer count,
                  and it keeps its permit until it is deleted or the time already promised runs out.
                  Cannot be unset.
                maxLength: 1024
                nullable: true
                type: string
              sequence:
                description: "With `supersede`: the claim's place in its group, such as a pipeline's number. It is Refused with reason `Superseded` by a higher number that waits, holds or has held, whenever that arrived. An equal number runs again. Default: it goes by arrival."
                format: int64
                maximum: 9007199254740991.0
                minimum: 0.0
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: "sequence cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              supersede:
                description: "A group: any text of up to 253 bytes. Each earlier waiter of this lock with the same group and namespace is Refused with reason `Superseded`, so an older claim is never granted after a newer one. Ignored beside `reenters`."
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write 1 to 253 bytes of text, such as the name of what is deployed
                  rule: self != '' && bytes(self).size() <= 253
                - message: "supersede cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
              ttl:
                description: "How long the hold lasts after the last renewal or, with no `renewTime`, after the grant: `1s` to `720h`, or `never`. Default: the lock's. The lock's `maxHold` caps it. It can be made longer, never shorter. A longer TTL is in force once `status.ttl` shows it."
                maxLength: 64
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 1s to 720h; or write never'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string && (self == 'never' ||
                    (self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') &&
                    !self.matches('^[1-9][0-9]{7,}[hms]$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')))
                - message: "ttl cannot be shortened or unset: write one at least as long as the present one"
                  rule: >-
                    self == oldSelf || type(self) != string || (self != 'never' &&
                    !self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')) || self ==
                    'never' || (oldSelf != 'never' && duration(self) >= duration(oldSelf))
              waitTimeout:
                description: "How long to wait before being Refused, such as `15m`. `0s` is a try-lock. Default: no limit."
                maxLength: 64
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - messageExpression: "'%s is not allowed: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day, from 0s to 720h'.format([type(self) == string ? strings.quote(self) : string(self)])"
                  rule: >-
                    type(self) == string &&
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$') && !self.matches('^[1-9][0-9]{7,}[hms]$') &&
                    duration(self) >= duration('0s') && duration(self) <= duration('720h')
                - message: "waitTimeout cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
                  rule: self == oldSelf
            required:
            - lock
            type: object
            x-kubernetes-validations:
            - message: "lockNamespace cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.lockNamespace) == has(oldSelf.lockNamespace)
            - message: "holder cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.holder) == has(oldSelf.holder)
            - message: "note cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.note) == has(oldSelf.note)
            - message: "ttl cannot be shortened or unset: write one at least as long as the present one"
              rule: "!has(oldSelf.ttl) || has(self.ttl)"
            - message: "waitTimeout cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.waitTimeout) == has(oldSelf.waitTimeout)
            - message: "minHold cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.minHold) == has(oldSelf.minHold)
            - message: "reenters cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.reenters) == has(oldSelf.reenters)
            - message: "recovery cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.recovery) == has(oldSelf.recovery)
            - message: "pod cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.pod) == has(oldSelf.pod)
            - message: "job cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.job) == has(oldSelf.job)
            - message: "once cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.once) == has(oldSelf.once)
            - message: "rememberFor cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.rememberFor) == has(oldSelf.rememberFor)
            - message: "supersede cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.supersede) == has(oldSelf.supersede)
            - message: "preempt cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.preempt) == has(oldSelf.preempt)
            - message: "sequence cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.sequence) == has(oldSelf.sequence)
            - message: "overrideFreeze cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.overrideFreeze) == has(oldSelf.overrideFreeze)
            - message: "item cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
              rule: has(self.item) == has(oldSelf.item)
            - message: "revoke cannot be unset: delete this claim and create another"
              rule: "!has(oldSelf.revoke) || has(self.revoke)"
            - message: "abandon cannot be unset: delete this claim and create another"
              rule: "!has(oldSelf.abandon) || has(self.abandon)"
            - message: "a Pod's claim ends with its Pod and has no TTL: remove ttl or pod"
              rule: "!has(self.pod) || !has(self.ttl) || self.ttl == 'never'"
            - message: "a Pod's claim cannot be abandoned, as it ends with its Pod: delete the Pod"
              rule: "!has(self.pod) || !has(self.abandon)"
            - message: "once needs a mutex, and Shared claims hold together: remove once or mode"
              rule: "!has(self.once) || self.mode == 'Exclusive'"
            - message: "rememberFor says how long the key in once is kept, and this claim has none: add once, or remove rememberFor"
              rule: "!has(self.rememberFor) || has(self.once)"
            - message: "preempt revokes the holders of the group in supersede, and this claim has none: add supersede, or remove preempt"
              rule: "!has(self.preempt) || !self.preempt || has(self.supersede)"
            - message: "sequence orders the claims of the group in supersede, and this claim has none: add supersede, or remove sequence"
              rule: "!has(self.sequence) || has(self.supersede)"
            - message: "a claim on a pool is Exclusive, takes one item and has no once: remove mode, permits and once"
              rule: "!has(self.item) || (self.mode == 'Exclusive' && self.permits == 1 && !has(self.once))"
            - message: "done cannot be unset: use dlock forget LOCK KEY"
              rule: "!(has(oldSelf.done) && oldSelf.done) || (has(self.done) && self.done)"
            - message: "done records the key in once, and this claim has none: delete the claim to release the lock"
              rule: "!(has(self.done) && self.done) || has(self.once)"
            - message: "done cannot go with pod or abandon: a Pod's claim ends with its Pod, and abandoned work is not done"
              rule: "!(has(self.done) && self.done) || !(has(self.pod) || has(self.abandon))"
          status:
            description: What became of the claim. Only the operator writes it.
            nullable: true
            properties:
              acquiredAt:
                description: When the lock was granted.
                format: date-time
                nullable: true
                type: string
              arrival:
                description: >-
                  The claim's resourceVersion when the operator first saw it. It orders claims
                  made within one second.
                format: int64
                nullable: true
                type: integer
              conditions:
                description: "`Acquired`: true only while Held. Its reason and message say what happened and what to do. `TTLCapped`: present while the lock's `maxHold` keeps `ttl` below `spec.ttl`. `AwaitingAcknowledgement`: present while the grant would be taken back without a renewal."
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
              confirmedGeneration:
                description: "Set on a lock with a backend: a grant or renewal counts only once this has reached its `metadata.generation`."
                format: int64
                nullable: true
                type: integer
              createdLock:
                description: >-
                  True if the name had no lock, and had not been used in the last minute, which
                  can reveal a mistyped name or namespace.
                type: boolean
              deadline:
                description: >-
                  When the TTL runs out. It is stored for a TTL above a minute, so that a restart
                  of the operator does not restart the TTL.
                nullable: true
                properties:
                  at:
                    description: The time, by the operator's clock.
                    format: date-time
                    type: string
                  generation:
                    description: The `metadata.generation` that it is valid for.
                    format: int64
                    type: integer
                required:
                - at
                - generation
                type: object
              grantedAhead:
                description: >-
                  True if the claim became Held before its lock listed it as a holder. The lock
                  follows within about a second, unless the claim is released first.
                type: boolean
              holder:
                description: "`spec.holder`, or else the claim's name."
                nullable: true
                type: string
              item:
                description: The item of the pool that it has.
                nullable: true
                type: string
              itemData:
                additionalProperties:
                  type: string
                description: That item's data, as it was at the grant.
                type: object
              phase:
                description: "`Waiting` in the queue; `Held`; `Revoked`, which must stop but keeps its permit for the time already promised; or one of the final `Expired`, `Refused` and `Released`, which are deleted after an hour unless they await manual recovery. Of a lock's final claims that were never granted, only the last 100 are kept. Empty until an operator has seen the claim."
                enum:
                - Waiting
                - Held
                - Revoked
                - Expired
                - Refused
                - Released
                type: string
              replaceable:
                description: >-
                  True on an Expired claim that no recovery depends on. A client may delete it,
                  to use its name again.
                type: boolean
              slot:
                description: "The holder's slot: the lowest number, counting from 0, that no other holder had when the lock was granted. With it a semaphore can give each holder one of N things."
                format: int32
                nullable: true
                type: integer
              token:
                description: "The fencing token: above every earlier token of this lock name. Grants made in one write, and re-entries, share a token."
                format: int64
                nullable: true
                type: integer
              ttl:
                description: >-
                  The TTL in force. It is set when the operator first sees the claim, and grows
                  if `spec.ttl` does.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: LockClaim
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.ttl
          message: "ttl cannot be shortened or unset: write one at least as long as the present one"
          rule: >-
            has(oldSelf.spec.ttl) || !has(self.spec.ttl) || !has(oldSelf.status) ||
            !has(oldSelf.status.ttl) || self.spec.ttl == 'never' || (oldSelf.status.ttl != 'never'
            && duration(self.spec.ttl) >= duration(oldSelf.status.ttl))
    selectableFields:
    - jsonPath: .spec.lock
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
