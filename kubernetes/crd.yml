# docs/reference/kubernetes.md describes this resource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinemaps.cloudctl.internal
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
              properties:
                map:
                  description: The map, as an object or as YAML text.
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
                  minimum: 0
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
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
