apiVersion: v1
kind: ServiceAccount
metadata:
  name: volume-scheduler
  namespace: volume-scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-scheduler:kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: volume-scheduler, namespace: volume-scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-scheduler:volume-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: volume-scheduler, namespace: volume-scheduler}
---
# All that the extender needs beyond those two roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-extender
rules:
  # To quote a provisioner's latest warning.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # To count attach slots. system:kube-scheduler has this only from 1.32.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-extender
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: volume-extender}
subjects:
  - {kind: ServiceAccount, name: volume-scheduler, namespace: volume-scheduler}
---
# system:kube-scheduler may create any lease, but renew only the one named kube-scheduler.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: volume-scheduler:lease
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [volume-scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volume-scheduler:lease
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "volume-scheduler:lease"}
subjects:
  - {kind: ServiceAccount, name: volume-scheduler, namespace: volume-scheduler}
---
# kube-scheduler reads this at start, to authenticate the callers of its own HTTPS port.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volume-scheduler:authentication-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - {kind: ServiceAccount, name: volume-scheduler, namespace: volume-scheduler}
