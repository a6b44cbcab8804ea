# Generated from deploy/chart/templates/role.yaml by `make manifests`.
# All that the extender needs beyond system:kube-scheduler and system:volume-scheduler.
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
  # To restore a snapshot on the node that holds it. A kind that is not installed is not read.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots, volumesnapshotcontents]
    verbs: [list, watch]
  - apiGroups: [topolvm.io]
    resources: [logicalvolumes]
    verbs: [list, watch]
  - apiGroups: [zfs.openebs.io]
    resources: [zfssnapshots]
    verbs: [list, watch]
  - apiGroups: [local.openebs.io]
    resources: [lvmsnapshots]
    verbs: [list, watch]
  # To prefer the nodes that hold a replica, and to fit volumes on Longhorn's disks.
  - apiGroups: [longhorn.io]
    resources: [replicas, nodes, settings]
    verbs: [list, watch]
  - apiGroups: [internal.linstor.linbit.com]
    resources: [resources]
    verbs: [list, watch]
