apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../config
  - namespace.yaml
  - role
  - rbac.yaml
  - fence.yaml
  - flowschemas.yaml
  - deployment.yaml
configurations:
  - namespace-fields.yaml
# Set both, here or in an overlay; see docs/deploying.md.
images:
  # Your cluster's version, such as v1.34.3. A scheduler that is newer than the API server
  # silently places nothing, so there is no default.
  - name: registry.k8s.io/kube-scheduler
    newTag: set-to-your-cluster-version
  # Add `newName`: the image that you built from the Dockerfile and pushed.
  - name: volume-extender
    newTag: 0.2.0
