# Adds the extender to kubeadm's static scheduler pod. It expects config/scheduler-alongside.yaml
# and config/settings-alongside.yaml in /etc/kubernetes/volume-extender.
# See docs/built-in-scheduler.md.
- op: add
  path: /spec/containers/0/command/-
  value: --config=/etc/volume-extender/scheduler-alongside.yaml
- op: add
  path: /spec/containers/0/volumeMounts/-
  value: {name: extender-config, mountPath: /etc/volume-extender, readOnly: true}
# An ordinary container, not a native sidecar: the cluster's scheduler must never wait for it.
- op: add
  path: /spec/containers/-
  value:
    name: extender
    image: example.invalid/volume-extender:0.2.0  # the image that you built and pushed
    args:
      - serve
      - --config=/etc/volume-extender/settings-alongside.yaml
      - --kubeconfig=/etc/kubernetes/scheduler.conf
      # The pod is on the host's network, so nothing listens beyond loopback.
      - --listen=127.0.0.1:8888
      - --probe-listen=127.0.0.1:8889
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /healthz, port: 8889}
      initialDelaySeconds: 10
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 3
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 2Gi}
    securityContext:
      runAsUser: 0  # only root may read scheduler.conf
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: extender-config, mountPath: /etc/volume-extender, readOnly: true}
      - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
- op: add
  path: /spec/volumes/-
  value:
    name: extender-config
    hostPath: {path: /etc/kubernetes/volume-extender, type: Directory}
