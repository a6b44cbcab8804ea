{{- if .Values.rebuild.enabled -}}
# Lets the server rebuild pods that have volume-extender/rebuild-after. See docs/maintenance.md.
# system:volume-scheduler already allows patching volumes and claims. No role may delete a volume.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-extender:rebuild
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volume-extender:rebuild
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "volume-extender:rebuild"}
subjects:
  - kind: ServiceAccount
    name: volume-scheduler
    namespace: {{ .Release.Namespace | quote }}
---
# Only the replica that holds this lease acts. The server never creates it, so it is also the switch.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: volume-extender-rebuild
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: volume-extender:rebuild
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [volume-extender-rebuild]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volume-extender:rebuild
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "volume-extender:rebuild"}
subjects:
  - kind: ServiceAccount
    name: volume-scheduler
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
