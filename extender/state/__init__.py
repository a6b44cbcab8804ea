"""A cluster read from files: dumps, and manifests that were never applied."""
