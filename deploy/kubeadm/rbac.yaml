# A static pod has no service account, so the extender shares the scheduler's kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-extender:kubeadm
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: volume-extender}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}
