apiVersion: v2
name: volume-scheduler
description: A stock kube-scheduler with the storage-aware volume-extender as its sidecar
type: application
version: 0.2.0
appVersion: 0.2.0
# For native sidecars and ValidatingAdmissionPolicy. The -0 admits vendors' suffixes.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, storage, csi]
