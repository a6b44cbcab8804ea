apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  # The name gets a hash of the content, so a change here rolls the Deployment.
  - name: volume-scheduler
    namespace: volume-scheduler
    files:
      - scheduler.yaml
      - settings.yaml
