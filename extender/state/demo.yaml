# The cluster behind --demo: three nodes in two zones.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: node-1
      labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}
    status: &healthy
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: node-2
      labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-a}
    spec:
      taints: [{key: maintenance, value: firmware, effect: NoSchedule}]
    status: *healthy
  - apiVersion: v1
    kind: Node
    metadata:
      name: node-3
      labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: zone-b}
    status: *healthy

  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: local}
    provisioner: kubernetes.io/no-provisioner
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: lvm}
    provisioner: lvm.example.com
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: storage.k8s.io/v1
    kind: CSIDriver
    metadata: {name: lvm.example.com}
    spec: {storageCapacity: true}
  - apiVersion: storage.k8s.io/v1
    kind: CSIStorageCapacity
    metadata: {name: lvm-node-1, namespace: kube-system}
    storageClassName: lvm
    nodeTopology: {matchLabels: {kubernetes.io/hostname: node-1}}
    capacity: 100Gi
  - apiVersion: storage.k8s.io/v1
    kind: CSIStorageCapacity
    metadata: {name: lvm-node-2, namespace: kube-system}
    storageClassName: lvm
    nodeTopology: {matchLabels: {kubernetes.io/hostname: node-2}}
    capacity: 400Gi
  - apiVersion: storage.k8s.io/v1
    kind: CSIStorageCapacity
    metadata: {name: lvm-node-3, namespace: kube-system}
    storageClassName: lvm
    nodeTopology: {matchLabels: {kubernetes.io/hostname: node-3}}
    capacity: 20Gi

  # A claim whose volume was deleted.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: foo
      annotations: &bound {pv.kubernetes.io/bind-completed: "yes"}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 10Gi}}
      storageClassName: local
      volumeName: bar
    status: {phase: Lost}

  # A cloud disk in zone-b.
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-b}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 50Gi}
      claimRef: {namespace: default, name: orders}
      csi: {driver: disk.example.com, volumeHandle: disk-b}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}]
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: orders, annotations: *bound}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 50Gi}}
      storageClassName: ""
      volumeName: disk-b
    status: {phase: Bound}

  # A local disk on node-2.
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: ssd-2}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 200Gi}
      claimRef: {namespace: default, name: data}
      local: {path: /mnt/ssd}
      storageClassName: local
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-2]}]
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, annotations: *bound}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 200Gi}}
      storageClassName: local
      volumeName: ssd-2
    status: {phase: Bound}

  # A volume that fills most of node-3's volume group.
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: lv-metrics}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 380Gi}
      csi: {driver: lvm.example.com, volumeHandle: lv-metrics}
      storageClassName: lvm
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-3]}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: metrics}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 380Gi}}
      storageClassName: lvm
      volumeName: lv-metrics

  # A claim that is still to be provisioned.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: fresh}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 60Gi}}
      storageClassName: lvm
    status: {phase: Pending}

  # The stuck pods, one of each main kind. First the one whose claim is Lost.
  - apiVersion: v1
    kind: Pod
    metadata: {name: wiki}
    spec:
      schedulerName: volume-scheduler
      volumes: [{name: data, persistentVolumeClaim: {claimName: foo}}]
    status: &unschedulable
      phase: Pending
      conditions:
        - {type: PodScheduled, status: "False", reason: Unschedulable, message: 0/3 nodes are available}

  # Its local disk is on node-2, which is tainted.
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      labels: {app: db}
      ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
    spec:
      schedulerName: volume-scheduler
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
    status: *unschedulable

  # Its local disk was on a node that has left the cluster.
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: ssd-4}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 200Gi}
      local: {path: /mnt/ssd}
      storageClassName: local
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-4]}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-db-1}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 200Gi}}
      storageClassName: local
      volumeName: ssd-4
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-1
      labels: {app: db}
      ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
    spec:
      schedulerName: volume-scheduler
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-1}}]
    status: *unschedulable
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 2
      podManagementPolicy: Parallel
      selector: {matchLabels: {app: db}}

  # Its two volumes are in different zones.
  - apiVersion: v1
    kind: Pod
    metadata: {name: report}
    spec:
      schedulerName: volume-scheduler
      volumes:
        - {name: orders, persistentVolumeClaim: {claimName: orders}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
    status: *unschedulable

  # No node has room for its claim.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: archive}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 500Gi}}
      storageClassName: lvm
  - apiVersion: v1
    kind: Pod
    metadata: {name: archiver}
    spec:
      schedulerName: volume-scheduler
      volumes: [{name: data, persistentVolumeClaim: {claimName: archive}}]
    status: *unschedulable

  # The one free volume is 100G, which is less than the 100Gi that its claim asks for.
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: ssd-1}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 100G}
      local: {path: /mnt/ssd}
      storageClassName: local
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: index}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 100Gi}}
      storageClassName: local
  - apiVersion: v1
    kind: Pod
    metadata: {name: search}
    spec:
      schedulerName: volume-scheduler
      volumes: [{name: data, persistentVolumeClaim: {claimName: index}}]
    status: *unschedulable

  # Its claim's class is mistyped.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: uploads}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 5Gi}}
      storageClassName: lmv
  - apiVersion: v1
    kind: Pod
    metadata: {name: gallery}
    spec:
      schedulerName: volume-scheduler
      volumes: [{name: data, persistentVolumeClaim: {claimName: uploads}}]
    status: *unschedulable

  # A rolling update: the new pod has a node, but the old one keeps the disk.
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-web}
    spec:
      accessModes: [ReadWriteOnce]
      capacity: {storage: 10Gi}
      csi: {driver: disk.example.com, volumeHandle: disk-web}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: site}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 10Gi}}
      storageClassName: ""
      volumeName: disk-web
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-5d8f-old
      labels: {app: web, pod-template-hash: 5d8f}
      ownerReferences: [{kind: ReplicaSet, name: web-5d8f, controller: true}]
    spec:
      nodeName: node-1
      volumes: [{name: data, persistentVolumeClaim: {claimName: site}}]
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7c4b-new
      labels: {app: web, pod-template-hash: 7c4b}
      ownerReferences: [{kind: ReplicaSet, name: web-7c4b, controller: true}]
    spec:
      nodeName: node-3
      volumes: [{name: data, persistentVolumeClaim: {claimName: site}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
    status: {availableReplicas: 1}

  # The cluster has none of these. Without the empty lists they would count as not read.
  - {apiVersion: storage.k8s.io/v1, kind: CSINodeList, items: []}
  - {apiVersion: storage.k8s.io/v1, kind: VolumeAttachmentList, items: []}
  - {apiVersion: v1, kind: EventList, items: []}
  - {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshotList, items: []}
  - {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshotContentList, items: []}

  # queue-1 has lost its node, and its two siblings are Ready: `rebuild` can move it.
  - {apiVersion: policy/v1, kind: PodDisruptionBudgetList, items: []}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: queue, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: queue}}
      volumeClaimTemplates:
        - metadata: {name: log}
          spec: &log
            accessModes: [ReadWriteOnce]
            resources: {requests: {storage: 40Gi}}
            storageClassName: lvm
    status: {availableReplicas: 2}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: lv-queue-1}
    spec: &lv
      accessModes: [ReadWriteOnce]
      capacity: {storage: 40Gi}
      csi: {driver: lvm.example.com, volumeHandle: lv-queue-1}
      storageClassName: lvm
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-4]}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: log-queue-1, namespace: shop}
    spec: {<<: *log, volumeName: lv-queue-1}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: lv-queue-0}
    spec:
      <<: *lv
      csi: {driver: lvm.example.com, volumeHandle: lv-queue-0}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-2]}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: log-queue-0, namespace: shop}
    spec: {<<: *log, volumeName: lv-queue-0}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: lv-queue-2}
    spec:
      <<: *lv
      csi: {driver: lvm.example.com, volumeHandle: lv-queue-2}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-3]}]
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: log-queue-2, namespace: shop}
    spec: {<<: *log, volumeName: lv-queue-2}
  - apiVersion: v1
    kind: Pod
    metadata: &queue
      name: queue-1
      namespace: shop
      labels: {app: queue}
      ownerReferences: [{kind: StatefulSet, name: queue, controller: true}]
    spec:
      volumes: [{name: log, persistentVolumeClaim: {claimName: log-queue-1}}]
    status: *unschedulable
  - apiVersion: v1
    kind: Pod
    metadata: {<<: *queue, name: queue-0}
    spec:
      nodeName: node-2
      volumes: [{name: log, persistentVolumeClaim: {claimName: log-queue-0}}]
    status: &ready {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata: {<<: *queue, name: queue-2}
    spec:
      nodeName: node-3
      volumes: [{name: log, persistentVolumeClaim: {claimName: log-queue-2}}]
    status: *ready
