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

  # A claim that is still to be provisioned.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: fresh}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 60Gi}}
      storageClassName: lvm
    status: {phase: Pending}
