# Generated from deploy/chart/templates/deployment.yaml by `make manifests`.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: volume-scheduler
value: 1000000000
description: The highest that a user may set, so that no pod evicts the scheduler that places it.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: volume-scheduler
  namespace: "volume-scheduler"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: volume-scheduler
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: volume-scheduler
  namespace: "volume-scheduler"
  labels:
    app.kubernetes.io/name: volume-scheduler
spec:
  replicas: 2
  strategy:
    # With no surge, a rollout needs no spare room.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: volume-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: volume-scheduler
    spec:
      serviceAccountName: volume-scheduler
      priorityClassName: volume-scheduler
      terminationGracePeriodSeconds: 30
      # Replicas go to different nodes, unless only one node can take them.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: volume-scheduler
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # A native sidecar: it starts before the scheduler, and stops after it.
        - name: extender
          image: "volume-extender:0.2.0"
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          args:
            - serve
            - --config=/etc/volume-scheduler/settings.yaml
            - --listen=127.0.0.1:8888
            - --probe-listen=[$(POD_IP)]:8889
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: metrics, containerPort: 8889}
          # The kubelet starts the scheduler only once this has passed.
          startupProbe:
            httpGet: {path: /readyz, port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: 8889}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 8889}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 250m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/volume-scheduler, readOnly: true}
      containers:
        - name: kube-scheduler
          image: "registry.k8s.io/kube-scheduler:set-to-your-cluster-version"
          imagePullPolicy: IfNotPresent
          command:
            - kube-scheduler
            - --config=/etc/volume-scheduler/scheduler.yaml
            - --pod-max-in-unschedulable-pods-duration=30s
            # Its own HTTPS port then takes tokens only, and it needs no right in kube-system.
            - --authentication-skip-lookup
            - --leader-elect-resource-namespace=$(POD_NAMESPACE)
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          # Answered by the extender, on purpose. A scheduler keeps its lease while only its
          # extender is broken; stopping it hands the lease to the other replica.
          livenessProbe:
            httpGet: {path: /healthz/scheduler, port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/volume-scheduler, readOnly: true}
      volumes:
        - name: config
          configMap: {name: volume-scheduler-config}
