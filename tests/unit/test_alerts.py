"""The alert rules and the manual name the metrics that exist."""

import re

from prometheus_client import REGISTRY

from extender import metrics
from tests.harness.plane import ROOT

_SUFFIXES = {"counter": "_total", "gauge": "", "histogram": ""}

EXPORTED = {
    family.name + _SUFFIXES[family.type]
    for family in REGISTRY.collect()
    if family.name.startswith(metrics.PREFIX)
}


def named_in(path):
    names = re.findall(rf"{metrics.PREFIX}_\w+", (ROOT / path).read_text())
    return {name.removesuffix("_bucket") for name in names}


def test_alerts_use_only_metrics_that_exist():
    assert set() < named_in("deploy/alerts.yaml") <= EXPORTED


def test_the_manual_lists_every_metric():
    assert named_in("docs/monitoring.md") == EXPORTED
