"""Seeded random clusters, kept clear of the rules in which the extender differs from stock."""

import random

from tests.harness import manifests as m

REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
EBS = "ebs.csi.aws.com"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
DISKS = "disk.example.com"
DRIVERS = [m.DRIVER, DISKS, EBS, "pd.csi.storage.gke.io", "pxd.portworx.com"]
PLUGINS = ["kubernetes.io/aws-ebs", "kubernetes.io/gce-pd", "kubernetes.io/portworx-volume"]
ZONES = ["a", "b", "c"]
MODES = [["ReadWriteOnce"]] * 5 + [["ReadWriteMany"], ["ReadWriteOnce", "ReadWriteMany"]]
LABELS = {
    m.ZONE: ZONES,
    BETA_ZONE: ZONES,
    EBS_ZONE: ZONES,
    "topology.gke.io/zone": ZONES,
    REGION: ["east", "west"],
    BETA_REGION: ["east", "west"],
    "rack": ["1", "2", "07", "10", "x", ""],
}


class Generator:
    """`objects` is the cluster, and `pods` are the pods to ask about."""

    def __init__(self, seed, nodes=12, pods=60, attachments=True):
        self.rng = rng = random.Random(seed)
        self.nodes = [f"n{i}.example" for i in range(nodes)]
        self.hosts = [f"h{rng.randrange(nodes)}" for _ in self.nodes]
        self._sizes = rng.sample(range(1000, 30000), 2000)  # stock breaks ties at random
        self._names = (f"o{i}" for i in range(10**6))
        self._shareable = []
        self.objects = [*self._nodes(), *self._classes(), *self._capacities()]
        self.objects += [self._free_volume() for _ in range(nodes * 5)]
        for _ in range(nodes * 2):
            self.objects.append(self._pod(nodeName=rng.choice(self.nodes), scheduler="elsewhere"))
        self.pods = [self._pod() for _ in range(pods)]
        if attachments:
            csi = [o for o in self.objects if "csi" in o.get("spec", {})]
            for volume in rng.sample(csi, min(nodes, len(csi))):
                name, driver = volume["metadata"]["name"], volume["spec"]["csi"]["driver"]
                self.objects.append(m.attachment(name, rng.choice(self.nodes), driver))

    def _chance(self, p):
        return self.rng.random() < p

    def _some(self, values):
        return self.rng.sample(values, self.rng.randint(1, 2))

    def _nodes(self):
        for name, host in zip(self.nodes, self.hosts, strict=True):
            density = self.rng.choice([0, 0.5, 0.9, 0.9])
            labels = {k: self.rng.choice(v) for k, v in LABELS.items() if self._chance(density)}
            yield m.node(name, host=host, labels=labels)
            if self._chance(0.85):
                migrated = ",".join(p for p in PLUGINS if self._chance(0.5))
                limit = self.rng.choice([None, 0, 1, 2, 3, 5, 8])
                yield m.csi_node(name, DRIVERS, limit=limit, migrated=migrated)

    def _classes(self):
        allowed = [
            {
                "matchLabelExpressions": [
                    {"key": key, "values": self._some(LABELS[key])} for key in keys
                ]
            }
            for keys in ([m.ZONE, REGION], [BETA_ZONE])
        ]
        return [
            m.static_class("local"),
            *m.tracked_class("lone"),
            m.storage_class("thin", annotations={"volume-extender/additive": "false"}),
            m.storage_class("zonal", DISKS, allowedTopologies=allowed),
            m.csi_driver(DISKS, capacity=False),
            m.storage_class("in-tree", "kubernetes.io/aws-ebs"),
            m.storage_class("path", "example.com/local-path"),
            m.storage_class("now", DISKS, mode="Immediate"),
        ]

    def _requirement(self, operators=("In", "In", "In", "NotIn", "Exists", "DoesNotExist")):
        operator = self.rng.choice(operators)
        if operator in ("Gt", "Lt"):
            return m.expression("rack", self.rng.choice(["1", "7", "x"]), operator=operator)
        key, values = self.rng.choice([*LABELS.items(), *[(m.HOST, [*self.hosts, "ghost"])] * 4])
        values = set(self._some(values)) if operator in ("In", "NotIn") else []
        return m.expression(key, *sorted(values), operator=operator)

    def _terms(self):
        if self._chance(0.25):
            return None
        operators = ["In"] * 6 + ["NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
        return [
            {"matchExpressions": [self._requirement(operators) for _ in range(count)]}
            for count in self.rng.choices([1, 2, 0], [12, 3, 1], k=self.rng.randint(1, 3))
        ]

    def _capacities(self):
        for _ in range(len(self.nodes) * 2):
            topology = self.rng.choices(
                [None, {"matchExpressions": [self._requirement()]}, {}], [20, 6, 1]
            )[0]
            limit = {"maximumVolumeSize": self._size()} if self._chance(0.25) else {}
            report = m.capacity(
                self.rng.choice(self.hosts),
                self._size() if self._chance(0.9) else None,
                self.rng.choice(["lone", "thin"]),
                name=next(self._names),
                topology=topology,
                **limit,
            )
            if self._chance(0.05):
                del report["nodeTopology"]
            yield report

    def _size(self):
        return self.rng.choice(["{}Gi", "{}G", "{}.5Gi", "{}e9"]).format(self.rng.randint(1, 24))

    def _shape(self):
        block = {"volumeMode": "Block"} if self._chance(0.1) else {}
        gold = {"volumeAttributesClassName": "gold"} if self._chance(0.05) else {}
        return {"accessModes": self.rng.choice(MODES), **block, **gold}

    def _free_volume(self, class_name=None, **more):
        return m.volume(
            next(self._names),
            m.on(self.rng.choice(self.hosts)) if self._chance(0.7) else self._terms(),
            f"{self._sizes.pop()}Mi",
            class_name or self.rng.choice(["local"] * 5 + ["thin", "zonal"]),
            driver=DISKS,
            labels={"tier": self.rng.choice(["gold", "iron"])} if self._chance(0.8) else None,
            phase=self.rng.choice(["Available"] * 9 + ["Released"]),
            **self._shape() | more,
        )

    def _in_tree_source(self):
        disk = f"vol-{self.rng.randrange(40)}"
        return self.rng.choice(
            [
                {"awsElasticBlockStore": {"volumeID": disk}},
                {"gcePersistentDisk": {"pdName": disk, "readOnly": self._chance(0.5)}},
                {"portworxVolume": {"volumeID": disk}},
            ]
        )

    def _bound_claim(self, name):
        labels = {
            key: "__".join(self._some(LABELS[key]))
            for key in (m.ZONE, BETA_ZONE, REGION, BETA_REGION)
            if self._chance(0.1)
        }
        source = self._in_tree_source() if self._chance(0.3) else None
        if source and "gcePersistentDisk" in source:  # its zones become part of its handle
            source["gcePersistentDisk"]["pdName"] = name
            labels = {key: zones[0] for key, zones in labels.items() if "zone" in key}
        volume, claim = m.bound(
            name,
            self._terms(),
            class_name=self.rng.choice(["local", "manual", ""]),
            modes=["ReadWriteOncePod"] if self._chance(0.15) else ["ReadWriteOnce"],
            driver=self.rng.choice([DISKS, EBS, m.DRIVER, None]),
            source=source,
            labels=labels,
        )
        claim["status"]["phase"] = self.rng.choices(["Bound", "Pending", "Lost"], [40, 4, 1])[0]
        self.objects += [claim] if self._chance(0.02) else [volume, claim]
        self._shareable.append(name)

    def _unbound_claim(self, name, classes):
        class_name = self.rng.choice(classes)
        if class_name == "lone":
            classes.remove("lone")  # a second claim of the class would be summed
        selector = self.rng.choice(
            [
                {"matchLabels": {"tier": "gold"}},
                {"matchExpressions": [m.expression("tier", "gold", operator="NotIn")]},
                {},
            ]
        )
        more = {"selector": selector} if self._chance(0.2) else {}
        if class_name in ("thin", "zonal") and self._chance(0.15):
            more["selected"] = self.rng.choice([*self.nodes, "gone"])
        size = f"{self.rng.randint(1, 14)}Gi"
        self.objects.append(m.claim(name, size, class_name, **self._shape(), **more))
        if class_name and self._chance(0.08):
            reference = {"namespace": "default", "name": name}
            self.objects.append(self._free_volume(class_name, claimRef=reference))

    def _pod(self, **spec):
        classes = ["local"] * 14 + ["thin", "zonal"] * 4 + ["lone", "in-tree", "path"]
        classes += self.rng.choice([[], [], ["now", "missing", "", None]])
        claims = []
        for _ in range(self.rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 4])):
            name = next(self._names)
            roll = self.rng.random()
            if roll < 0.1 and self._shareable:
                name = self.rng.choice(self._shareable)
            elif roll < 0.45:
                self._bound_claim(name)
            elif roll < 0.99:
                self._unbound_claim(name, classes)
            claims.append(name)
        inline = [{"name": "inline", **self._in_tree_source()}] if self._chance(0.15) else []
        return m.pod(next(self._names), *dict.fromkeys(claims), volumes=inline, **spec)
