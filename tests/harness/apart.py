"""The parts of a pod's spec that keep it away from the other pods labelled `app: db`."""

from tests.harness import manifests as m

DB = {"app": "db"}


def anti_affinity(terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": terms}
    return {"affinity": {"podAntiAffinity": required}}


def apart(key=m.HOST, **more):
    return anti_affinity([{"topologyKey": key, "labelSelector": {"matchLabels": DB}, **more}])


def spread(key=m.ZONE, **more):
    hard = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [hard | {"labelSelector": {"matchLabels": DB}} | more]}


def on_port(port=9042, **more):
    ports = [{"containerPort": port, "hostPort": port, **more}]
    return {"containers": [{"name": "main", "image": "database", "ports": ports}]}
