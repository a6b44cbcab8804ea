import pytest

from tests.harness.plane import ControlPlane
from tests.harness.stage import Stage


@pytest.fixture(scope="package")
def still_plane(real_binaries, tmp_path_factory):
    """No controllers run, so objects stay as they are written."""
    with ControlPlane(tmp_path_factory.mktemp("still"), controllers=None) as started:
        yield started


@pytest.fixture(scope="module")
def frozen(still_plane):
    """No controllers run, so any state can be set up. One extender follows all the clusters."""
    with Stage(still_plane) as stage:
        stage.callback(still_plane.wipe)
        stage.start_extender()
        yield stage
