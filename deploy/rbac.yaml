# The operator's account and every right that it uses. The tests run it with exactly these.
apiVersion: v1
kind: Namespace
metadata:
  name: trimtab-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [ray.io]
    resources: [rayclusters/status]
    verbs: [patch]
  # Needed to set blockOwnerDeletion on children.
  - apiGroups: [ray.io]
    resources: [rayclusters/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch, create, patch, delete]
  # Auth tokens. Only Secrets that Trimtab has labelled are listed, and only their metadata is kept.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  # To say why a pod is not ready.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  # To notice a dead node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # To retry a refused pod as soon as there is room for it.
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trimtab}
subjects:
  - {kind: ServiceAccount, name: trimtab, namespace: trimtab-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-leader-election
  namespace: trimtab-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ray-operator-leader]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-leader-election
  namespace: trimtab-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trimtab-leader-election}
subjects:
  - {kind: ServiceAccount, name: trimtab, namespace: trimtab-system}
