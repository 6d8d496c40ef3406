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
    resources: [rayclusters, rayjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [ray.io]
    resources: [raycronjobs]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters/status, rayjobs/status, rayservices/status, raycronjobs/status]
    verbs: [patch]
  # Needed to set blockOwnerDeletion on children.
  - apiGroups: [ray.io]
    resources: [rayclusters/finalizers, rayjobs/finalizers, rayservices/finalizers, raycronjobs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch, create, patch, delete]
  # Auth tokens. Only Secrets with a cluster's label are listed, and only their metadata is kept.
  # None is ever deleted, but giving a Secret another owner can require that right.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  # To say why a pod is not ready.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  # To count a RayService's endpoints.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # To notice a dead node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # To retry a refused pod as soon as there is room for it.
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [list, watch]
  # The autoscaler's account. A Role can grant only what its maker holds, hence pods/resize.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  # The embedded store's volume.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete] # Only who may delete a claim may change its owner.
  # A RayJob's submitter, and the Job that cleans Redis.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # Each of these serves one optional feature. Without it, only clusters that use the feature wait.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, httproutes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [issuers, certificates]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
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
