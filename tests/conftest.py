import gc
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests.harness import binaries
from tests.harness.filled import filled_stage
from tests.harness.plane import ControlPlane
from tests.harness.stage import Stage

# Several control planes share the cores, so they trade memory for CPU, and no thread spins idly.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMAXPROCS", "1")
if hasattr(os, "SCHED_BATCH"):  # a process that wakes up waits its turn, so fewer switches occur
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# A worker runs a whole file, or all the files of a row, so that few control planes have to start.
# The long ones go first, and the unit tests last, where they keep both cores busy.
_FIRST = [
    ("workloads/test_holds", "workloads/test_sampled_profile"),
    ("workloads/test_rebuild", "workloads/test_foresight"),
    ("workloads/test_bad_days",),
    ("test_faults",),
    ("still/",),
    ("test_bind_overload",),
    ("test_restores",),
    ("test_preemption",),
    ("test_capacity.py",),
    ("test_capacity_in_time",),
    ("test_explain_differential",),
    ("test_install",),
    ("workloads/test_explain_advice",),
    ("test_bursts",),
    ("test_neighbours",),
    ("test_wakeups",),
    ("test_view_health",),
    ("test_image",),
    ("test_replicas",),
    ("test_beside_stock",),
]


@cache
def _group_of(path):
    """Its rank and its name."""
    name = path.relative_to(Path(__file__).parent).as_posix()
    for rank, row in enumerate(_FIRST):
        if name.removeprefix("e2e/").startswith(row):
            return rank, row[0]
    return len(_FIRST), name


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: _group_of(item.path))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item.path)[1]))
    gc.freeze()  # or each full collection would walk every test and its manifests
    gc.set_threshold(50_000)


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


@pytest.fixture
def stage(plane):
    with Stage(plane) as started:
        started.callback(plane.wipe)  # last, and even if another teardown fails
        yield started


@pytest.fixture
def filled(real_binaries):
    """Starts a plane of its own with these objects, since thousands take long to create."""
    with ExitStack() as stack:
        yield lambda *objects: stack.enter_context(filled_stage(objects))


@pytest.fixture(autouse=True)
def no_object_is_skipped(caplog):
    """The product logs a bug that one object triggers, and carries on. A test must not."""
    yield
    skipped = [r for r in caplog.get_records("call") if r.msg == "skipped an object"]
    assert not skipped, caplog.text
