"""What `explain` says of one pod."""

import os
import shlex
import subprocess
import sys
import tracemalloc
from importlib import import_module

import pytest

from tests.harness import manifests as m
from tests.unit import explain_cases as c
from tests.unit.explain_field_cases import FIELD_CASES
from tests.unit.explaining import dump, explain, report, words

CASES = c.CASES | FIELD_CASES


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_situation(tmp_path, case):
    state = dump(tmp_path, case.objects)
    result = explain("pod/app", state)

    assert report("pod/app", state)["pods"][0]["cause"] == case.cause
    assert result.exit_code == case.exit_code
    assert [phrase for phrase in case.says if phrase not in words(result)] == [], result.output
    assert [phrase for phrase in case.never if phrase in words(result)] == [], result.output
    assert max(map(len, result.output.splitlines())) <= 80


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_listing_says_the_same(tmp_path, case):
    state = dump(tmp_path, case.objects)
    (app,) = (
        o for o in m.flatten(case.objects) if (o["kind"], o["metadata"]["name"]) == ("Pod", "app")
    )
    is_listed = case.exit_code == 1 and app["spec"]["volumes"]

    listed = [pod for pod in report(state)["pods"] if pod["name"] == "app"]
    assert listed == (report("app", state)["pods"] if is_listed else [])


def test_a_crash_exits_with_2(monkeypatch):
    def run_out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(import_module("extender.cli.explain"), "explain_pod", run_out_of_memory)
    result = explain("--demo", "db-0")

    assert result.exit_code == 2
    assert result.stderr.splitlines()[-1] == "  MemoryError"


UNREAD = {
    "Node": ("nodes", [c.LOCAL, c.app("data")]),
    "PersistentVolume": ("persistentvolumes", [c.N1, c.LOCAL, c.app("data")]),
    "PersistentVolumeClaim": ("persistentvolumeclaims", [c.N1, c.LOCAL, c.app("data")]),
    "StorageClass": ("storageclasses", c.WANTS_FAST),
    "CSIStorageCapacity": ("csistoragecapacities", c.WANTS_FAST),
}


@pytest.mark.parametrize("kind", UNREAD)
def test_what_is_not_in_the_dump_is_not_taken_for_gone(tmp_path, kind):
    plural, objects = UNREAD[kind]
    result = explain("app", dump(tmp_path, objects, without=[kind]))

    assert result.exit_code == 2
    assert "could not tell" in words(result)
    assert f"{plural} (not in the dump)" in words(result)
    assert "delete" not in result.output


def test_a_pod_without_volumes_needs_no_nodes_to_clear_storage(tmp_path):
    result = explain("app", dump(tmp_path, c.app(), without=["Node"]))

    assert result.exit_code == 1
    assert "storage is fine" in result.output and c.SCHEDULER_SAYS in words(result)


def test_storage_is_not_cleared_on_what_was_not_read(tmp_path):
    state = dump(tmp_path, c.N1, c.DISK, c.app("data"), without=["CSINode"])
    assert report("app", state)["pods"][0]["cause"] == "unexplained"


def test_storage_is_not_cleared_while_the_scheduler_blames_it(tmp_path):
    pod = c.app("data")
    pod["status"]["conditions"][0]["message"] = "1 node(s) exceed max volume count"
    assert report("app", dump(tmp_path, c.N1, c.DISK, pod))["pods"][0]["cause"] == "unexplained"


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_closed_pipe_does_not_change_the_exit_status(form):
    command = [sys.executable, "-m", "extender", "explain", "--demo", "pvc/fresh", "-o", form]
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True)
    os.close(write_end)

    assert (done.returncode, done.stderr) == (0, "")


def test_many_stuck_pods_keep_no_sets_of_nodes(tmp_path):
    nodes = [m.node(f"n{i}", zone="z", cpu="1") for i in range(500)]
    pods = [
        [m.bound(f"c{i}", [m.term(m.ZONE, "z")]), c.refused(m.pod(f"p{i}", f"c{i}", cpu="2"))]
        for i in range(500)
    ]
    state = dump(tmp_path, nodes, pods)
    tracemalloc.start()
    try:
        assert len(report(state, "-A")["pods"]) == 500
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 12 << 20  # one set of the nodes for each pod would add 16 MiB


def test_a_partial_dump_explains_what_it_can(tmp_path):
    objects = [c.LOCAL, m.bound_claim("foo", "bar", phase="Lost"), c.app("data", "foo")]
    found = report("app", dump(tmp_path, objects, without=["PersistentVolume", "Node"]))

    assert found["status"] == "stuck"
    assert [f["cause"] for f in found["pods"][0]["findings"]] == ["claim_lost", "could_not_tell"]
    assert "delete" not in str(found)


def test_the_json_names_each_claim_with_its_volume_and_nodes(tmp_path):
    state = dump(tmp_path, c.N1, c.N2, c.LOCAL, m.bound("nfs"), c.app("data", "nfs", "absent"))
    rows = [
        (r["name"], r["volume"], r["allows"], r["nodes"]) for r in report("app", state)["claims"]
    ]

    assert rows == [
        ("data", "pv-data", "some", ["n1"]),
        ("nfs", "pv-nfs", "any", []),
        ("absent", None, "none", []),
    ]


def test_the_answer_stays_short_at_5000_nodes(tmp_path):
    nodes = [m.node(f"n{i}", zone="z", taints=[c.taint(f"t{i}")]) for i in range(5000)]
    result = explain("app", dump(tmp_path, nodes, m.bound("d", [m.term(m.ZONE, "z")]), c.app("d")))

    assert "allows 5,000 nodes" in result.output
    assert "and 4,995 other obstacles" in result.output
    assert len(result.output.splitlines()) < 30


def test_text_from_the_cluster_stays_text(tmp_path):
    claim = m.claim("data", selected="n1")
    message = "[red]x[/red] :smile: \x1b[2J\x9b\u202e\nCause: healthy"
    objects = [c.N1, m.storage_class("fast"), claim, c.warning(claim, "Failed", message)]
    state = dump(tmp_path, objects, c.app("data"))

    lines = explain("app", state).output.splitlines()
    first = lines.index(r"  - Failed: [red]x[/red] :smile: \x1b[2J\x9b\u202e")
    assert lines[first + 1] == "      Cause: healthy"
    assert explain("app", state, "-o", "json").output.isascii()


def test_names_in_commands_are_quoted(tmp_path):
    name = "a b; echo $(id)"
    state = dump(tmp_path, c.N2, c.SPARE, m.bound_claim(name, "v", phase="Lost"), c.app(name))
    command = report("app", state)["pods"][0]["findings"][0]["steps"][1]["command"]

    assert shlex.split(command) == [
        "kubectl",
        "delete",
        "-n",
        "default",
        f"pvc/{name}",
        "--wait=false",
    ]
    assert command in words(explain("app", state))


def test_colour_is_for_terminals_only():
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": None}
    assert "\x1b[1;31m" in explain("--demo", "db-0", env=terminal).stdout
    assert "\x1b" not in explain("--demo", "db-0", env={"FORCE_COLOR": None}).output
