import os

import pytest
from hypothesis import settings

from tests.harness import binaries
from tests.harness.living import LivingStage
from tests.harness.plane import WORKLOAD_CONTROLLERS, ControlPlane
from tests.harness.stage import Stage

# Several control planes share the cores, so they trade memory for CPU, and no thread spins idly.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMAXPROCS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# A file runs whole on one worker, which keeps its fixtures. These take longest, so they go first.
_LONGEST = ["bind_overload", "rebuild", "holds", "faults", "capacity_in_time", "install"]


def pytest_collection_modifyitems(items):
    rank = {f"tests/e2e/test_{name}.py": n for n, name in enumerate(_LONGEST)}
    items.sort(key=lambda item: rank.get(item.location[0], len(rank)))


def _required(fetch, *arguments):
    try:
        return fetch(*arguments)
    except binaries.Unavailable as error:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def real_binaries():
    return _required(binaries.directory)


@pytest.fixture(scope="session")
def real_helm():
    return _required(binaries.program, "helm")


@pytest.fixture(scope="session")
def real_prometheus():
    return _required(binaries.program, "prometheus")


@pytest.fixture(scope="session")
def plane(real_binaries, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as started:
        yield started


@pytest.fixture(scope="session")
def workload_plane(real_binaries, tmp_path_factory):
    """Workloads make pods, budgets and quotas count them, and garbage is collected."""
    with ControlPlane(tmp_path_factory.mktemp("workloads"), WORKLOAD_CONTROLLERS) as started:
        for name, value in {"low": -10, "high": 1000, "highest": 2000}.items():
            priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            started.api.create({**priority, "metadata": {"name": name}, "value": value})
        assert started.scheduler_token
        yield started


@pytest.fixture(scope="session")
def still_plane(real_binaries, tmp_path_factory):
    """No controllers run, so objects stay as they are written."""
    with ControlPlane(tmp_path_factory.mktemp("still"), controllers=None) as started:
        yield started


def _empty_cluster(plane):
    with Stage(plane) as started:
        started.callback(plane.wipe)  # last, and even if another teardown fails
        yield started


@pytest.fixture
def stage(plane):
    yield from _empty_cluster(plane)


@pytest.fixture
def workload_stage(workload_plane):
    yield from _empty_cluster(workload_plane)


@pytest.fixture(scope="module")
def frozen(still_plane):
    """No controllers run, so any state can be set up. One extender follows all the clusters."""
    with Stage(still_plane) as stage:
        stage.callback(still_plane.wipe)
        stage.start_extender()
        yield stage


@pytest.fixture
def living(workload_plane):
    with LivingStage(workload_plane) as started:
        yield started


@pytest.fixture(autouse=True)
def no_object_is_skipped(caplog):
    """The product logs a bug that one object triggers, and carries on. A test must not."""
    yield
    skipped = [r for r in caplog.get_records("call") if r.msg == "skipped an object"]
    assert not skipped, caplog.text
