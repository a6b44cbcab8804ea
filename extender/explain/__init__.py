"""Findings and next steps for a pod or a workload."""
