# Generated from src/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lockhistories.dlock.dev
spec:
  group: dlock.dev
  names:
    kind: LockHistory
    plural: lockhistories
    singular: lockhistory
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One of up to 64 parts of what `dlock history` shows for a namespace. Only the
          operator writes it, and no lock depends on it.
        properties:
          spec:
            description: >-
              One part of a namespace's history. A lock's name decides which part holds its
              history.
            properties:
              droppedUntil:
                description: >-
                  The time of the newest hold that was dropped to keep this object within its
                  size.
                format: date-time
                nullable: true
                type: string
              locks:
                description: One for each lock.
                items:
                  description: What became of one lock name.
                  properties:
                    applied:
                      description: >-
                        True if a person applied or edited the lock. The history of such a lock is the
                        last to be dropped.
                      type: boolean
                    copied:
                      description: How much of the lock's journal has been copied.
                      properties:
                        began:
                          description: The journal's `began`.
                          format: int64
                          type: integer
                        changedAt:
                          description: Its `changedAt`.
                          format: date-time
                          type: string
                        listed:
                          description: Its `listed`.
                          format: int64
                          type: integer
                        totals:
                          description: Its `totals`.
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
                      - listed
                      - totals
                      type: object
                    counted:
                      description: The other holds, by the day in UTC.
                      items:
                        description: The holds of one day that have no record of their own.
                        properties:
                          heldMs:
                            description: The milliseconds that they held.
                            format: int64
                            type: integer
                          holds:
                            description: How many.
                            format: int64
                            type: integer
                          last:
                            description: When the last of them was counted.
                            format: date-time
                            type: string
                          waitedMs:
                            description: The milliseconds that they waited.
                            format: int64
                            type: integer
                        required:
                        - heldMs
                        - holds
                        - last
                        - waitedMs
                        type: object
                      type: array
                    countedToken:
                      description: >-
                        The token of the last hold that was counted without a journal, because it ended
                        before its lock listed it.
                      format: int64
                      nullable: true
                      type: integer
                    freezes:
                      description: The last 10 freezes, oldest first.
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
                      description: The last 50 holds that lasted a second or ended unusually, oldest first.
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
                    lockName:
                      description: The lock name that claims use, if it differs from the object's name.
                      nullable: true
                      type: string
                    name:
                      description: The name of the DistributedLock.
                      type: string
                  required:
                  - copied
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        title: LockHistoryObject
        type: object
    served: true
    storage: true
