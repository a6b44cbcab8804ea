"""csi-driver-host-path, the sample driver of Kubernetes, which simulates a pool for each `kind`."""

from extender.drivers.driver import Driver, Parameters


class CSIHostPath(Driver):
    provisioners = ("hostpath.csi.k8s.io",)
    lag = 5  # external-provisioner measures, and then waits a second for its turn to write
    is_refreshed = True
    is_node_local = True

    def is_additive(self, parameters: Parameters) -> bool:
        """With no `kind` it reports a constant."""
        return self.pool(parameters) is not None

    def pool(self, parameters: Parameters) -> str | None:
        return parameters.get("kind") or None
