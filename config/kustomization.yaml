apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  # The name gets a hash of the content, so a change here rolls the Deployment.
  # It must differ from the lease's name, or kustomize adds the hash to that Role's rule too.
  - name: volume-scheduler-config
    namespace: volume-scheduler
    files:
      - scheduler.yaml
      - settings.yaml
