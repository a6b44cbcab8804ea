"""Rancher's local-path, the default of k3s: directories whose size is not enforced."""

from extender.drivers.driver import Driver, Parameters


class LocalPath(Driver):
    provisioners = ("rancher.io/local-path",)
    is_node_local = True
    uses_node_file_system = True
    makes_block_volumes = False

    def pool(self, parameters: Parameters) -> str:
        """With no path named, any of the node's paths may be used."""
        return parameters.get("nodePath", "")
