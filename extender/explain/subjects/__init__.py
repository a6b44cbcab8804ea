"""What can be asked about: a pod, a claim, a workload or a drain."""
