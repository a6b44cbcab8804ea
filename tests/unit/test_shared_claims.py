"""Who joins the user of a ReadWriteOnce disk, and who gets the stock verdict."""

import pytest

from tests.harness import manifests as m
from tests.harness.memory import Scenario
from tests.unit.test_holds import woken

NODES = [m.node("n1"), m.node("n2")]
DISK = m.bound("data", driver=m.DRIVER)
USER = m.pod("db", "data", nodeName="n2")
JOB = m.pod("backup", "data", restartPolicy="Never")
SERVER = m.pod("next", "data")
ATTACHED = m.attachment("pv-data", "n2") | {"status": {"attached": True}}


def shared(value):
    volume, claim = m.bound("data", driver=m.DRIVER)
    claim["metadata"]["annotations"]["volume-extender/share"] = value
    return [volume, claim]


def terminating(pod):
    return pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "2020-01-01T00:00:00Z"}}


NEVER_ATTACHED = m.csi_driver() | {"spec": {"attachRequired": False}}
# name: (the pod, the cluster, whether it has to join the user)
CASES = {
    "a job": (JOB, [DISK, USER], True),
    "a job, beside a pod that hangs": (
        JOB,
        [DISK, USER, m.pod("a", "data", nodeName="n1"), ATTACHED],
        True,
    ),
    "a server that is told to": (SERVER, [shared("true"), USER], True),
    "a rolling update": (SERVER, [DISK, USER], False),
    "a job that is told not to": (JOB, [shared("false"), USER], False),
    "the user is terminating": (JOB, [DISK, terminating(USER)], False),
    "a file share": (JOB, [DISK, USER, NEVER_ATTACHED], False),
    "ReadWriteMany": (
        JOB,
        [m.bound("data", driver=m.DRIVER, modes=["ReadWriteMany"]), USER],
        False,
    ),
}


@pytest.mark.parametrize(("pod", "objects", "joins"), CASES.values(), ids=CASES)
def test_who_joins(pod, objects, joins):
    assert Scenario(NODES, objects).fits(pod) == (["n2"] if joins else ["n1", "n2"])


def test_a_job_is_told_why_it_waits_and_is_woken_when_the_user_ends():
    scenario = Scenario(NODES, DISK, USER)
    assert 'in use by pod "db" on node n2' in scenario.filter(JOB, ["n1"])[1]["n1"]

    scenario.delete(USER)

    assert woken(scenario) == ["default/backup"]


@pytest.mark.parametrize(("users", "score"), [([], 10), ([USER], 0), ([terminating(USER)], 0)])
def test_the_node_where_the_disk_is_still_attached_is_preferred_once_nobody_has_it(users, score):
    assert Scenario(NODES, DISK, ATTACHED, users).scores(SERVER) == {"n1": 0, "n2": score}
