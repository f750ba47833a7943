apiVersion: v1
kind: ServiceAccount
metadata:
  name: cloudctl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloudctl
rules:
  # A patch of the resource itself adds or removes the finalizer.
  - apiGroups: [cloudctl.internal]
    resources: [machinemaps]
    verbs: [get, list, watch, patch]
  - apiGroups: [cloudctl.internal]
    resources: [machinemaps/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
# A RoleBinding in each served namespace also works, until that namespace is deleted: the binding
# goes first, and cloudctl can then neither finish a teardown nor let the namespace go.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cloudctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cloudctl
subjects:
  - kind: ServiceAccount
    name: cloudctl
