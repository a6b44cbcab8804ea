"""Find or fetch etcd and the Kubernetes binaries."""

import asyncio
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")


class Unavailable(Exception):
    pass


@cache
def directory():
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        names = ["etcd", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
        if missing := [name for name in names if not Path(assets, name).exists()]:
            raise Unavailable(f"KUBEBUILDER_ASSETS lacks {', '.join(missing)}")
        return Path(assets)
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = home / "volume-extender" / f"kubernetes-{VERSION}"
    if not (prefix / "installed").exists():
        # In a process of its own, so that the installer's threads stay out of the tests.
        done = subprocess.run([sys.executable, __file__, prefix], capture_output=True, text=True)
        if not (prefix / "installed").exists():
            cause = done.stderr.strip().splitlines()[-1:]
            raise Unavailable(f"could not install Kubernetes {VERSION} from conda-forge: {cause}")
    return prefix / "bin"


@cache
def minor_version():
    printed = subprocess.check_output([directory() / "kube-scheduler", "--version"], text=True)
    return int(printed.split(".")[1])


async def _install(prefix):
    import rattler

    specs = [f"kubernetes-server=={VERSION}", f"kubernetes-client=={VERSION}", "etcd"]
    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=host)
    await rattler.install(records, prefix, show_progress=False)
    (prefix / "installed").touch()


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1])))
