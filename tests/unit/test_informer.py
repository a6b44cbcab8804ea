"""The informer's steps and timing, against scripted answers and a clock that the test moves."""

import io
import json
import logging
from urllib.parse import parse_qsl, urlsplit

import msgspec
import pytest
import requests
from requests.adapters import BaseAdapter

from extender.client import api as client
from extender.client.api import Api
from extender.client.credentials import load_credentials
from extender.client.informer import Informer
from extender.cluster.view import Cluster
from extender.objects import kinds
from tests.harness.memory import ManualClock
from tests.unit.test_credentials import SERVER, kubeconfig

WATCH_SECONDS = 20
UNREADABLE = {"resources": {"requests": {"storage": "lots"}}}


def claim(name, version, spec=None):
    metadata = {"name": name, "namespace": "db", "resourceVersion": str(version)}
    return {"metadata": metadata, "spec": spec or {}}


def listed(version, *items):
    return 200, 0, [{"metadata": {"resourceVersion": str(version)}, "items": items}]


def watched(*events, seconds=WATCH_SECONDS):
    return 200, seconds, [{"type": change, "object": obj} for change, obj in events]


def failed(status, message="no"):
    return status, 0, [{"code": status, "message": message}]


CHECKED = listed(100)
UNREACHABLE = None
EXPIRED = watched(("ERROR", {"code": 410, "message": "too old resource version"}), seconds=0)


class Script(BaseAdapter):
    """An informer of claims, and the API server that it talks to."""

    def __init__(self, api):
        api._session.mount(SERVER, self)
        self.clock = ManualClock()
        self.cluster = Cluster(clock=self.clock)
        self.informer = Informer(api, self.cluster, kinds.CLAIMS, WATCH_SECONDS, self._on_up)
        self.informer._in_background = lambda call: call()
        self._watch_seconds = 0

    def step(self, *answers):
        """One round, which must use up the answers. Returns its calls, as (verb, version)."""
        self._answers, self._calls = list(answers), []
        self.informer.list_and_watch()
        assert not self._answers
        return self._calls

    def send(self, request, **_):
        query = dict(parse_qsl(urlsplit(request.url).query))
        verb = "watch" if "watch" in query else "check" if query["limit"] == "1" else "list"
        self._calls.append((verb, query.get("resourceVersion")))
        if (answer := self._answers.pop(0)) is UNREACHABLE:
            raise requests.ConnectionError("refused")
        response = requests.Response()
        response.status_code, self._watch_seconds, lines = answer
        response.raw = io.BytesIO("\n".join(map(json.dumps, lines)).encode())
        return response

    def _on_up(self):
        self.clock.now += self._watch_seconds
        assert self.informer.downtime == 0


@pytest.fixture
def script(tmp_path):
    """After a first list of claim "a" at version 5, and a quiet watch."""
    script = Script(Api(lambda: load_credentials(kubeconfig(tmp_path / "config"))))
    assert script.step(listed(5, claim("a", 5)), watched()) == [("list", "1"), ("watch", "5")]
    return script


def warnings(caplog):
    return [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_watch_resumes_from_the_last_event_or_bookmark(script):
    script.step(CHECKED, watched(("ADDED", claim("b", 6)), ("BOOKMARK", claim("", 9))))
    calls = script.step(CHECKED, watched(("DELETED", claim("a", 10))))
    # A check that named the version would be answered from a cache that may lag behind etcd.
    assert calls == [("check", None), ("watch", "9")]
    assert list(script.cluster.claims) == ["db/b"]


def test_a_410_leads_to_a_list_of_which_only_the_changes_apply_and_is_no_warning(script, caplog):
    script.step(CHECKED, watched(("ADDED", claim("gone", 6))))
    unchanged = script.cluster.claims["db/a"]

    script.step(CHECKED, EXPIRED)
    calls = script.step(listed(8, claim("a", 5), claim("new", 8)), watched())

    assert calls == [("list", "6"), ("watch", "8")]
    assert list(script.cluster.claims) == ["db/a", "db/new"]
    assert script.cluster.claims["db/a"] is unchanged
    assert not warnings(caplog)


def test_a_server_that_is_behind_the_view_is_listed_at_its_latest(script):
    script.step(listed(3), watched())  # the check does not hold up the watch
    script.step()
    assert script.step(listed(3, claim("old", 2)), watched()) == [("list", None), ("watch", "3")]
    assert list(script.cluster.claims) == ["db/old"]


@pytest.mark.parametrize(
    ("fault", "call"),
    [(UNREACHABLE, ("list", "5")), (failed(503), ("list", "5")), (failed(403), ("check", None))],
)
def test_an_outage_leads_to_a_list_since_etcd_may_have_been_restored(script, fault, call):
    script.step(fault, fault)
    assert script.step(listed(5), watched())[0] == call


@pytest.mark.parametrize("change", ["MODIFIED", "DELETED", "listed"])
def test_an_unreadable_object_is_logged_by_name_and_leaves_the_view(script, caplog, change):
    if change == "listed":
        script.step(CHECKED, EXPIRED)
        script.step(listed(6, claim("a", 6, UNREADABLE)), watched())
    else:
        script.step(CHECKED, watched((change, claim("a", 6, UNREADABLE))))

    assert not script.cluster.claims
    assert [record.fields["name"] for record in warnings(caplog)] == ["db/a"]
    assert script.step(CHECKED, watched())[-1] == ("watch", "6")


def test_renewing_a_watch_is_no_downtime_unless_it_is_slow(script):
    script.clock.now += 2
    assert script.informer.downtime == 0
    script.clock.now += 5
    assert script.informer.downtime == 5


def test_a_watch_that_ends_at_once_does_not_end_an_outage(script):
    script.step(CHECKED, failed(403))
    script.clock.now += 10
    script.step(CHECKED, watched(seconds=0))
    assert script.informer.downtime == 10
    script.step(CHECKED, watched())
    assert script.informer.downtime == 0


def test_the_backoff_doubles_to_a_limit_and_ends_with_a_good_watch(script):
    script.clock.now += 2
    backoffs = []
    for _ in range(8):
        script.step(failed(403))
        backoffs.append(script.informer.backoff)
    assert backoffs == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 4, 4]
    script.step(CHECKED, watched())
    assert script.informer.backoff == 0


def test_a_check_that_times_out_behind_a_lagging_cache_is_no_outage(script):
    script.step(failed(504, "Timeout: Too large resource version: 9, current: 5"), watched())

    assert script.informer.downtime == 0
    assert script.step(CHECKED, watched())[-1] == ("watch", "5")


LOOKS_LIKE_TWO_ITEMS = {"other": [{"metadata": {}}, {"metadata": {"name": '},{"metadata":{'}}]}


@pytest.mark.parametrize("piece_bytes", [1, 7, 90, 250, 1000])
@pytest.mark.parametrize("spec", [{}, UNREADABLE, LOOKS_LIKE_TWO_ITEMS])
def test_a_list_is_the_same_however_it_is_cut(monkeypatch, piece_bytes, spec):
    monkeypatch.setattr(client, "_PIECE_BYTES", piece_bytes)
    items = [claim(f"c{i}", 5, spec if i % 3 == 0 else {}) for i in range(40)]
    whole = msgspec.json.encode(listed(9, *items)[2][0])

    def read(document):
        chunks = (document[at : at + piece_bytes] for at in range(0, len(document), piece_bytes))
        return list(client._read_pieces(kinds.CLAIMS, chunks))

    pieces = read(whole)
    readable = [f"c{i}" for i in range(40) if i % 3 or spec is not UNREADABLE]
    assert [obj.name for piece in pieces for obj in piece.items] == readable
    assert len(pieces) > 1 and pieces[0].metadata.resource_version == "9"
    with pytest.raises(msgspec.DecodeError):  # an answer that broke off, just after an item
        read(whole[: whole.rindex(b',{"metadata":{"name":"c')])
