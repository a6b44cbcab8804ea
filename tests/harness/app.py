"""The Flask app in this process, on the demo cluster or on a scenario's."""

from extender.cluster.view import Cluster
from extender.scheduling.extender import Extender
from extender.server.app import create_app
from extender.settings import Settings
from extender.state.files import DEMO, load_state

DEMO_NODES = ["node-1", "node-2", "node-3"]


def client_of(extender, is_loopback=True):
    return create_app(extender, is_loopback=is_loopback).test_client()


def demo_client(is_loopback=True, **settings):
    state = load_state(DEMO)
    extender = Extender(Cluster.of(state.objects, state.known), Settings(**settings))
    return client_of(extender, is_loopback)
