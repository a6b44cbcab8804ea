# The extender on each control-plane node, for the built-in scheduler of k3s or RKE2.
# See docs/built-in-scheduler.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - ../role
  - rbac.yaml
  - daemonset.yaml
configMapGenerator:
  - name: volume-extender-config
    files: [settings-alongside.yaml]
images:
  # Add `newName`: the image that you built from the Dockerfile and pushed.
  - name: volume-extender
    newTag: 0.2.0
