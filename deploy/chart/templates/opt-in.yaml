{{- if ne .Values.optIn "none" -}}
{{- $api := "" -}}
{{- range list "v1alpha1" "v1beta1" "v1" -}}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) -}}
{{- $api = printf "admissionregistration.k8s.io/%s" . -}}
{{- end -}}
{{- end -}}
{{- if not $api -}}
{{- fail (printf "\n\noptIn=%s needs the MutatingAdmissionPolicy API, which this cluster does not serve.\nIt is on by default from Kubernetes 1.36. On 1.34 and 1.35, start the API server with\n  --feature-gates=MutatingAdmissionPolicy=true\n  --runtime-config=admissionregistration.k8s.io/v1beta1=true\nOr keep optIn=none, and set schedulerName: volume-scheduler on your pods." .Values.optIn) -}}
{{- end -}}
{{- if has .Release.Namespace .Values.optInNamespaces -}}
{{- fail (printf "optInNamespaces lists %q, the release's own, which is always left alone. Install into another namespace." .Release.Namespace) -}}
{{- end -}}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: volume-scheduler-opt-in
spec:
  # A pod that this fails on goes to the default scheduler.
  failurePolicy: Ignore
  # A webhook may add a claim later.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    objectSelector:
      matchExpressions:
        - {key: volume-extender/opt-out, operator: NotIn, values: ["true"]}
    namespaceSelector:
      matchExpressions:
        - {key: volume-extender/opt-out, operator: NotIn, values: ["true"]}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ prepend .Values.optOutNamespaces .Release.Namespace | toJson }}
        {{- with .Values.optInNamespaces }}
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
        {{- end }}
  matchConditions:
    - name: not-in-a-system-namespace
      expression: "!request.namespace.matches('^(kube-|openshift-|openshift$|gke-)')"
    - name: names-no-other-scheduler
      expression: object.spec.schedulerName in ['default-scheduler', 'volume-scheduler-sampled']
    - name: not-static-or-placed-already
      expression: object.spec.?nodeName.orValue('') == ''
    - name: not-of-a-daemonset
      expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')"
    {{- with .Values.optOutResources }}
    - name: not-for-another-schedulers-webhook
      expression: >-
        !object.spec.containers.exists(c, {{ toJson . }}.exists(r, c.?resources.?limits[?r].hasValue()))
    {{- end }}
  variables:
    - name: hasClaim
      expression: >-
        object.spec.?volumes.orValue([]).exists(v, has(v.persistentVolumeClaim) || has(v.ephemeral))
    {{- if eq .Values.optIn "claims" }}
    - name: scheduler
      expression: "variables.hasClaim ? 'volume-scheduler' : object.spec.schedulerName"
    {{- else }}
    # These take attach slots, so a sample of the nodes might hold none that fits.
    - name: hasInlineDisk
      expression: >-
        object.spec.?volumes.orValue([]).exists(v,
          has(v.awsElasticBlockStore) || has(v.azureDisk) || has(v.cinder) ||
          has(v.gcePersistentDisk) || has(v.portworxVolume) || has(v.vsphereVolume))
    # Such as the network plugin's pods, without which this scheduler could not start.
    - name: isCritical
      expression: object.spec.?priorityClassName.orValue('').startsWith('system-')
    - name: scheduler
      expression: >-
        variables.hasClaim || variables.hasInlineDisk ? 'volume-scheduler' :
        variables.isCritical ? object.spec.schedulerName : 'volume-scheduler-sampled'
    {{- end }}
  mutations:
    # Not an ApplyConfiguration, which fails on a pod that repeats a port or a variable.
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'replace', path: '/spec/schedulerName', value: variables.scheduler}]"
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: volume-scheduler-opt-in
spec:
  policyName: volume-scheduler-opt-in
{{- end }}
