# The namespace in which a Kubernetes pool runs its sessions. See docs/containers.md.
apiVersion: v1
kind: Namespace
metadata:
  name: rensei-sessions
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: rensei-sessions
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# A Job owns its Secret and its NetworkPolicy, so the pool never reads or deletes either.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rensei-pool
  namespace: rensei-sessions
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
# For a platform outside the cluster, which stores a token of this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rensei-pool
  namespace: rensei-sessions
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rensei-pool
  namespace: rensei-sessions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rensei-pool
subjects:
  - kind: ServiceAccount
    name: rensei-pool
    namespace: rensei-sessions
  - kind: ServiceAccount
    name: rensei-worker
    namespace: rensei
