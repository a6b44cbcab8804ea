"""A control plane of its own, which starts with thousands of objects in its etcd."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.harness.plane import VOLUME_CONTROLLERS, ControlPlane
from tests.harness.stage import Stage


@contextmanager
def filled_plane(*objects, controllers=VOLUME_CONTROLLERS):
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory), controllers, resync="1h", objects=objects) as plane,
    ):
        yield plane


@contextmanager
def filled_stage(*objects, **options):
    with filled_plane(objects, **options) as plane, Stage(plane) as stage:
        yield stage
