"""Kubernetes types, each declared once with only the fields that are used."""
