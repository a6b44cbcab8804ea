"""The view and the verbs in this process, filled from manifests, on a clock that a test moves."""

from datetime import UTC, datetime

from extender.cluster.clock import Clock
from extender.cluster.custom_resources import OPTIONAL_KINDS
from extender.cluster.view import Cluster
from extender.objects.decoding import convert
from extender.objects.kinds import VIEW_KINDS
from extender.scheduling.extender import Extender
from extender.scheduling.filter.filter import Candidates
from extender.settings import Settings
from tests.harness import manifests as m

KINDS = {kind.name: kind for kind in VIEW_KINDS}
OPTIONAL = {kind.name: kind for kind in OPTIONAL_KINDS}
_EPOCH = 1_800_000_000


class ManualClock(Clock):
    def __init__(self):
        self.now = 0

    def monotonic(self):
        return self.now

    def wall(self):
        return _EPOCH + self.now

    def timestamp(self, ago=0):
        """As the API server writes one, cut to whole seconds."""
        return datetime.fromtimestamp(int(self.wall() - ago), UTC).isoformat()


def decode(manifest):
    return convert(manifest, (KINDS | OPTIONAL)[manifest["kind"]].type)


def cluster_of(*objects, known=VIEW_KINDS, clock=None, settings=None):
    objects = map(decode, m.flatten(objects))
    return Cluster.of(objects, known, clock=clock or ManualClock(), settings=settings)


class Scenario:
    """An extender on a view that the test changes, as the watches would."""

    def __init__(self, *objects, known=VIEW_KINDS, clock=None, **settings):
        self.cluster = cluster_of(objects, known=known, clock=clock, settings=Settings(**settings))
        self.extender = Extender(self.cluster, Settings(**settings))

    def put(self, *objects):
        for obj in m.flatten(objects):
            (self.cluster.custom if obj["kind"] in OPTIONAL else self.cluster).put(decode(obj))

    def delete(self, *objects):
        for obj in m.flatten(objects):
            if obj["kind"] in OPTIONAL:
                self.cluster.custom.by_kind[OPTIONAL[obj["kind"]]].delete(decode(obj).key)
            else:
                self.cluster.delete(KINDS[obj["kind"]], decode(obj).key)

    def wait(self, seconds):
        self.cluster.clock.now += seconds
        self.cluster.ledger.expire()
        self.extender.decider.tick()
        self.cluster.passed.expire()

    def filter(self, pod, names=None, **options):
        """The nodes that pass, and the reasons for the others."""
        return self.extender.filter(decode(pod), self._candidates(names), **options)

    def fits(self, pod):
        return self.filter(pod)[0]

    def scores(self, pod, names=None):
        candidates = self._candidates(names or self.fits(pod))
        scores = self.extender.prioritize(decode(pod), candidates)
        return {name: scores.get(name, 0) for name in candidates.names}

    def _candidates(self, names):
        return Candidates(sorted(self.cluster.nodes) if names is None else names)
