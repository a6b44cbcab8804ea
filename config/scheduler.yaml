# A second scheduler, which pods opt in to with `schedulerName: volume-scheduler`.
# The extender owns volumes here: it filters, scores, vets preemption and binds.
#
# Start kube-scheduler with --pod-max-in-unschedulable-pods-duration=30s. When every node is full
# and a claim is not there yet, only preempt is asked, and nothing wakes the pod when the claim
# comes. The flag bounds that wait.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  # A lease of its own, or it would compete with the cluster's scheduler.
  resourceName: volume-scheduler
  resourceNamespace: volume-scheduler
# Otherwise the extender sees a sample of the nodes, which may lack the volume's node.
percentageOfNodesToScore: 100
# Almost any event requeues every pod that an extender refused. A back-off longer than one pass over
# them keeps new pods ahead. From 1.33 an idle scheduler does not wait a back-off out.
podMaxBackoffSeconds: 30
profiles:
  - schedulerName: volume-scheduler
    plugins:
      multiPoint:
        # VolumeRestrictions stays on: it is cheap, and lets preemption resolve ReadWriteOncePod.
        disabled:
          # These two would answer before the extender is asked, and scan every volume for each node.
          - name: VolumeBinding
          - name: VolumeZone
          # Answers "not found" for an ephemeral claim, and scans every VolumeAttachment for each
          # node.
          - name: NodeVolumeLimits
    pluginConfig:
      - name: DefaultPreemption
        args:
          # Otherwise only a sample of candidates is offered, which may lack the volume's node.
          minCandidateNodesPercentage: 100
      - name: NodeResourcesFit
        args:
          # TopoLVM's webhook adds this request to pods, and no node offers it.
          ignoredResources: [topolvm.io/capacity, topolvm.cybozu.com/capacity]
extenders:
  - urlPrefix: http://127.0.0.1:8888
    # Return only as many nodes as the stock scheduler would score, and reasons only if none passes.
    filterVerb: filter?shortlist=true
    # Leave out the nodes that score 0.
    prioritizeVerb: prioritize?shortlist=true
    preemptVerb: preempt
    # Any more, and free space could outvote spreading across zones.
    weight: 1
    # Send names. Whole nodes are slow, and from 1.33 they make every node score as idle.
    nodeCacheCapable: true
    # Pods wait while the extender is down. Nothing else here would bind their volumes.
    ignorable: false
    httpTimeout: 5s
  # Bind has an entry of its own, because an entry has one timeout for all its verbs.
  - urlPrefix: http://127.0.0.1:8888
    bindVerb: bind
    nodeCacheCapable: true
    # If ignorable, a failed bind would fall through and place the pod without its volumes.
    ignorable: false
    # Just above the extender's bindTimeoutSeconds. A held bind delays no other pod.
    httpTimeout: 630s
