# Generated from deploy/chart/templates/fence.yaml by `make manifests`.
# The rights to keep placeholders, and the policy that makes them harmless. See docs/holds.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: volume-extender:placeholders
  namespace: "volume-scheduler"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volume-extender:placeholders
  namespace: "volume-scheduler"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "volume-extender:placeholders"}
subjects:
  - kind: ServiceAccount
    name: volume-scheduler
    namespace: "volume-scheduler"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: volume-extender-placeholders
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: is-volume-scheduler
      expression: request.userInfo.username == "system:serviceaccount:" + request.namespace + ":volume-scheduler"
  variables:
    - name: pod
      expression: dyn(object.spec)
    - name: container
      expression: dyn(object.spec.containers[0])
  # These list what is allowed, so that a field which a later Kubernetes adds is refused.
  validations:
    - message: a placeholder has one container, which runs the pause image as it is
      expression: |-
        size(object.spec.containers) == 1 && variables.container.image == "registry.k8s.io/pause:3.10"
          && variables.container.all(field, field in ["name", "image", "imagePullPolicy", "resources",
            "securityContext", "terminationMessagePath", "terminationMessagePolicy"])
          && variables.container.terminationMessagePath == "/dev/termination-log"
    - message: a placeholder has no node, no volumes, no token and no access to its host
      expression: |-
        variables.pod.?automountServiceAccountToken.orValue(true) == false
          && variables.pod.all(field, field in ["affinity", "automountServiceAccountToken", "containers",
            "dnsPolicy", "enableServiceLinks", "imagePullSecrets", "nodeSelector", "preemptionPolicy",
            "priority", "priorityClassName", "restartPolicy", "schedulerName", "schedulingGates",
            "securityContext", "serviceAccount", "serviceAccountName", "terminationGracePeriodSeconds",
            "tolerations"])
    - message: a placeholder meets the restricted Pod Security level
      expression: |-
        variables.pod.securityContext.runAsNonRoot && variables.pod.securityContext.seccompProfile.type == "RuntimeDefault"
          && variables.pod.securityContext.all(field, field in ["runAsNonRoot", "seccompProfile", "fsGroup", "seLinuxOptions"])
          && variables.pod.securityContext.?seLinuxOptions.orValue({}).all(field, field == "level")
          && variables.container.securityContext.all(field, field in ["allowPrivilegeEscalation", "capabilities", "runAsUser"])
          && variables.container.securityContext.?runAsUser.orValue(1) != 0
          && !variables.container.securityContext.allowPrivilegeEscalation
          && variables.container.securityContext.capabilities.all(field, field == "drop")
          && "ALL" in variables.container.securityContext.capabilities.drop
          && !object.metadata.?annotations.orValue({}).exists(key, key.contains("apparmor"))
    - message: a placeholder has the label volume-extender/placeholder, and no scheduler would place it
      expression: |-
        "volume-extender/placeholder" in object.metadata.labels
          && (has(object.spec.schedulingGates) || object.spec.schedulerName == "volume-extender-placeholder")
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: volume-extender-placeholders
spec:
  policyName: volume-extender-placeholders
  validationActions: [Deny]
