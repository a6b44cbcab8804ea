# The extender's image, which you build from the Dockerfile.
image:
  repository: ""  # required
  tag: ""  # default: the chart's appVersion
  digest: ""  # if set, used instead of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []  # such as [{name: registry-login}]

# One leads, and the others stand by.
replicas: 2

# Which new pods are sent to this scheduler without naming it:
#   none    no pod
#   claims  those with a claim or an ephemeral volume
#   all     every pod
# The label volume-extender/opt-out=true exempts a pod or a namespace.
optIn: none
optInNamespaces: []  # if any are listed, only these
optOutNamespaces: []  # besides the system namespaces and the release's own
# Pods that ask for one of these are left to a webhook that has its own scheduler, such as HAMi's.
optOutResources:
  - nvidia.com/gpu
  - nvidia.com/gpucores
  - nvidia.com/gpumem
  - nvidia.com/gpumem-percentage
  - cambricon.com/vmlu
  - hygon.com/dcunum
  - iluvatar.ai/vgpu
  - mthreads.com/vgpu

# The extender's settings, such as {scoring: pack}. files/settings.yaml has the defaults.
settings: {}

# The extender's, sized for 5,000 nodes. A CPU limit would slow the scheduling of every pod.
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

scheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""  # default: the cluster's version, less any vendor suffix
    digest: ""
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  extraArgs: []  # such as [--v=3]
  # Merged over files/scheduler.yaml, such as {clientConnection: {qps: 100}}. A list replaces.
  config: {}

nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# Merged over the default, which meets the restricted Pod Security level and OpenShift's policy.
podSecurityContext: {}
priorityClassName: ""  # default: a class of the chart's own, above every other user class

# The right to create placeholders in the release's namespace, which keep held room from the
# default scheduler. An admission policy limits it to pods that could do nothing if they ran.
fence:
  enabled: true

# The rights to replace the claims of a pod whose node is gone, if the pod asks for that with
# volume-extender/rebuild-after. Its old volumes are kept.
rebuild:
  enabled: false

# Give the lease and the API calls the priority that the cluster's own scheduler has.
flowSchemas:
  enabled: true

# These two need the Prometheus Operator. Set the labels by which your Prometheus selects them.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
