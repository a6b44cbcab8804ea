"""A storage-aware kube-scheduler extender."""
