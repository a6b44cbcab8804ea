apiVersion: apps/v1
kind: StatefulSet
metadata: {name: events}
spec:
  replicas: 3
  selector: {matchLabels: {app: events}}
  template:
    metadata: {labels: {app: events}}
    spec:
      containers: [{name: postgres, image: "postgres:17"}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: lvm
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 40Gi}}
