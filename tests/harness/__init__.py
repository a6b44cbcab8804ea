"""What the tests and the benchmark are built from: manifests, and a real control plane."""
