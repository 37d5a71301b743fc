# Generated from src/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: donekeys.dlock.dev
spec:
  group: dlock.dev
  names:
    kind: DoneKeys
    plural: donekeys
    singular: donekeys
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One of up to 4,096 parts of a namespace's keys of `once` whose work has succeeded, and of its groups' highest `sequence`. Keep them in backups: if one is deleted, its work runs again. `dlock forget` drops keys and groups."
        properties:
          spec:
            description: >-
              One part of a namespace's done keys. A hash of the lock's name and the key
              decides which part has a key.
            properties:
              groups:
                description: The highest `sequence` of each group of `supersede` that belongs in this part.
                items:
                  description: The highest number of one group of `supersede`.
                  properties:
                    at:
                      description: When that claim's turn came.
                      format: date-time
                      type: string
                    group:
                      description: The text of their `supersede`.
                      type: string
                    holder:
                      description: The holder of the first claim that had it.
                      type: string
                    lock:
                      description: The name of the DistributedLock.
                      type: string
                    namespace:
                      description: The namespace of the group's claims.
                      type: string
                    sequence:
                      description: The number.
                      format: int64
                      type: integer
                  required:
                  - at
                  - group
                  - holder
                  - lock
                  - namespace
                  - sequence
                  type: object
                type: array
              keys:
                default: ""
                description: "27 bytes for each key: hashes of the lock's name and the key, when the work was done, and when the key lapses."
                type: string
              newest:
                description: The newest of them in full, newest first.
                items:
                  description: A key, with who did its work.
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
                    lock:
                      description: The name of the DistributedLock.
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
                  - lock
                  - uid
                  type: object
                type: array
            type: object
        required:
        - spec
        title: DoneKeysObject
        type: object
    served: true
    storage: true
