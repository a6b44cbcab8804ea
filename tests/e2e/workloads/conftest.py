import pytest

from tests.harness.living import LivingStage
from tests.harness.plane import WORKLOAD_CONTROLLERS, ControlPlane


@pytest.fixture(scope="package")
def plane(real_binaries, tmp_path_factory):
    """Workloads make pods, budgets and quotas count them, and garbage is collected."""
    with ControlPlane(tmp_path_factory.mktemp("workloads"), WORKLOAD_CONTROLLERS) as started:
        for name, value in {"low": -10, "high": 1000, "highest": 2000}.items():
            priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            started.api.create({**priority, "metadata": {"name": name}, "value": value})
        assert started.scheduler_token
        yield started


@pytest.fixture
def stage(plane):
    with LivingStage(plane) as started:
        yield started
