# docs/reference/kubernetes.md describes this resource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinemaps.cloudctl.internal
  annotations:
    # Deleting the CRD deletes every resource, and so the machines of those that say Destroy.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: cloudctl.internal
  scope: Namespaced
  names:
    kind: MachineMap
    listKind: MachineMapList
    plural: machinemaps
    singular: machinemap
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: A map of virtual machines that cloudctl keeps true.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [map]
              # The API server would drop a mistyped field, and "suspended: true" would then hold
              # nothing back. It keeps such a field instead, and cloudctl refuses the resource.
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
                - rule: (has(self.emulate) && self.emulate) == (has(oldSelf.emulate) && oldSelf.emulate)
                  message: emulate cannot be changed. Delete the resource, and make it again.
              properties:
                map:
                  description: The map, as an object that has a list of machines for each profile, or as YAML text.
                  x-kubernetes-preserve-unknown-fields: true
                interval:
                  description: The seconds from one pass to the next. The default is 60.
                  type: number
                update:
                  description: Whether a machine that has drifted is changed in place.
                  type: boolean
                replace:
                  description: Whether a machine is replaced when it cannot be changed in place.
                  type: boolean
                prune:
                  description: Whether machines that have left the map are destroyed. It needs maxDestroy.
                  type: boolean
                maxDestroy:
                  description: The most machines that one pass may destroy.
                  type: integer
                batch:
                  description: How many machines may be out of service at once, as in 2 or "25%".
                  x-kubernetes-int-or-string: true
                window:
                  description: The hours in which machines may go down. Without it, they may at any time.
                  type: object
                  required: [hours, timezone]
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    hours:
                      description: A start and an end on the 24-hour clock, as in "02:00-05:00".
                      type: string
                    days:
                      description: The days on which the window opens, as in [sat, sun]. The default is every day.
                      type: array
                      items: { type: string }
                    timezone:
                      description: A time zone, such as Europe/Amsterdam or UTC.
                      type: string
                heal:
                  description: Heals a machine that keeps failing its probe.
                  type: object
                  required: [after]
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    after:
                      description: The seconds for which the probe must have failed.
                      type: number
                    anyTime:
                      description: Whether a machine is also healed outside the window.
                      type: boolean
                suspend:
                  description: While this is true, no machine is made, changed or destroyed.
                  type: boolean
                deletionPolicy:
                  description: What becomes of the machines when the resource is deleted. The default is Retain.
                  type: string
                  enum: [Retain, Destroy]
                emulate:
                  description: Whether the resource is for a daemon with --emulate, and for no other. It cannot be changed.
                  type: boolean
            status:
              type: object
              # Without this, Flux would call a resource healthy before cloudctl has seen it.
              default: { observedGeneration: -1 }
              properties:
                observedGeneration:
                  description: The generation of the resource that this status is about.
                  type: integer
                  format: int64
                mapId:
                  description: The id that marks the map's machines in the cloud.
                  type: string
                conditions:
                  description: Ready, Reconciling and Stalled.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      lastTransitionTime: { type: string, format: date-time }
                      observedGeneration: { type: integer, format: int64 }
                counts:
                  type: object
                  properties:
                    machines: { type: integer }
                    ready: { type: integer }
                    drifted: { type: integer }
                    failing: { type: integer }
                    unlisted:
                      description: How many machines the list in this status leaves out.
                      type: integer
                machines:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: { type: string }
                      state: { type: string }
                      ready: { type: boolean }
                      publicAddresses: { type: array, items: { type: string } }
                      privateAddresses: { type: array, items: { type: string } }
                      message: { type: string }
                diagnostics:
                  description: What is wrong with the map or its settings.
                  type: array
                  items:
                    type: object
                    properties:
                      severity: { type: string }
                      summary: { type: string }
                      detail: { type: string }
                      line: { type: integer }
                      column: { type: integer }
                lastRun:
                  description: The id of the map's latest run, for "cloudctl runs".
                  type: string
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - { name: Machines, type: integer, jsonPath: .status.counts.machines }
        - { name: Up, type: integer, jsonPath: .status.counts.ready }
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
        - { name: Id, priority: 1, type: string, jsonPath: .status.mapId }
        - { name: Policy, priority: 1, type: string, jsonPath: .spec.deletionPolicy }
        - { name: Suspended, priority: 1, type: boolean, jsonPath: .spec.suspend }
        - name: Message
          priority: 1
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
