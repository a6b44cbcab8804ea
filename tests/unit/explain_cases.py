"""Situations from the field, each with what the user has to read. The pod is always `app`."""

from dataclasses import dataclass, field
from datetime import timedelta

from tests.harness import manifests as m

BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
SCHEDULER_SAYS = "0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules."
DATA_LOSS = "will be lost"


@dataclass
class Case:
    cause: str
    objects: list
    says: list = field(default_factory=list)
    never: list = field(default_factory=list)
    exit_code: int = 1
    # False if it needs what a client cannot write, such as an age.
    can_be_staged: bool = True


def changed(obj, part, **fields):
    return {**obj, part: {**obj.get(part, {}), **fields}}


def aged(obj, seconds):
    """The age becomes a time in `as_of_now`, so it does not grow while other tests run."""
    return changed(obj, "metadata", creationTimestamp=timedelta(seconds=seconds))


def deleting(obj):
    return changed(obj, "metadata", deletionTimestamp="2025-01-01T00:00:00Z")


def refused(pod):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return changed(pod, "status", conditions=[condition | {"message": SCHEDULER_SAYS}])


def app(*claims, **options):
    return refused(m.pod("app", *claims, **options))


def running(name, node, *claims, **options):
    return changed(m.pod(name, *claims, nodeName=node, **options), "status", phase="Running")


def controlled(obj, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return changed(obj, "metadata", ownerReferences=[owner])


def replica(pod, revision, deployment="web"):
    labels = {"app": "web", "pod-template-hash": revision}
    return controlled(
        changed(pod, "metadata", labels=labels), "ReplicaSet", f"{deployment}-{revision}"
    )


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def cordoned(name):
    return changed(m.node(name), "spec", unschedulable=True)


def dead(name):
    return changed(m.node(name), "status", conditions=[{"type": "Ready", "status": "Unknown"}])


def warning(about, reason, message, time="2025-01-01T00:00:00Z"):
    meta = about["metadata"]
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{meta['name']}.{len(message)}", "namespace": "default"},
        "involvedObject": {"kind": about["kind"], "namespace": "default", "name": meta["name"]},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "lastTimestamp": time,
    }


def event(about, reason, message, ago, type_="Normal"):
    """Its time is set when it is written, which may be long after the tests were collected."""
    return warning(about, reason, message, timedelta(seconds=ago)) | {"type": type_}


def needing(terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"nodeAffinity": required}


N1, N2 = m.node("n1", zone="east"), m.node("n2", zone="west")
OTHER = m.node("other", taints=[taint("unrelated")])
LOCAL = m.bound("data", m.on("n1"))
DISK = m.bound("data", driver=m.DRIVER)
FAST = m.tracked_class()
SPARE = [m.static_class(), m.volume("spare-a", m.on("n2")), m.volume("spare-b", m.on("n2"))]
ONE_POD = m.bound("data", modes=["ReadWriteOncePod"], driver=m.DRIVER)
SCRATCH = [m.ephemeral("tmp")]
UNSELECT = f"kubectl annotate -n default pvc/data {m.SELECTED_NODE}-"
OUT_OF_SERVICE = ["known to be powered off", "out-of-service", "Do not delete the Node"]
HUNDRED_TAINTED = [m.node(f"node-{i}", taints=[taint(f"team-{i}", "yes")]) for i in range(100)]

NODES = {
    "100 nodes with a taint each: only the volume's node is spoken of": Case(
        "node_tainted",
        [HUNDRED_TAINTED, m.bound("data", m.on("node-0")), app("data")],
        [
            "only node-0",
            "team-0=yes:NoSchedule",
            "kubectl taint node node-0 team-0=yes:NoSchedule-",
        ],
        never=["node-1", "team-1", "99"],
    ),
    "the volume's node is cordoned": Case(
        "node_cordoned",
        [cordoned("n1"), OTHER, LOCAL, app("data")],
        ["n1, which is cordoned", "kubectl uncordon node/n1", "Not checked: preemption"],
        never=["unrelated"],
    ),
    "the volume's node is not ready, and its taint only repeats that": Case(
        "node_not_ready",
        [
            changed(dead("n1"), "spec", taints=[taint("node.kubernetes.io/unreachable")]),
            LOCAL,
            app("data"),
        ],
        ["n1, which is not ready"],
        never=["taint"],
    ),
    "the volume's node is outside the pod's selector": Case(
        "node_not_selected",
        [N1, OTHER, LOCAL, app("data", nodeSelector={"disk": "ssd"})],
        ["n1, which fails the pod's nodeSelector disk=ssd"],
    ),
    "the volume's node is outside the pod's affinity": Case(
        "node_not_selected",
        [N1, N2, LOCAL, app("data", affinity=needing([m.term(m.ZONE, "west")]))],
        [f"n1, which fails the pod's node affinity {m.ZONE} in (west)"],
    ),
    "the volume's node is short of CPU": Case(
        "node_full",
        [m.node("n1", cpu="2"), N2, LOCAL, running("hog", "n1", cpu="1500m"), app("data", cpu="1")],
        ["n1, which is short of cpu", "n1 has 500m cpu free, and the pod requests 1"],
        never=["n2"],
    ),
    "the volume's node is short of memory": Case(
        "node_full",
        [
            N1,
            LOCAL,
            app(
                "data",
                containers=[
                    {"name": "c", "image": "i", "resources": {"limits": {"memory": "1Ti"}}}
                ],
            ),
        ],
        ["n1 has 256Gi memory free, and the pod requests 1Ti"],
    ),
    "each node of the volume's zone has another obstacle": Case(
        "node_cordoned",
        [
            [cordoned("n1"), m.node("n2", taints=[taint("gpu")]), m.node("n3")],
            [m.bound("data", m.on("n1", "n2")), app("data")],
        ],
        ["n1 is cordoned", "n2 has untolerated taint gpu:NoSchedule"],
        never=["n3"],
    ),
    "tolerated and soft taints are no obstacle": Case(
        "storage_fine",
        [
            m.node("n1", taints=[taint("gpu", "a"), taint("soft", effect="PreferNoSchedule")]),
            [LOCAL, app("data", tolerations=[{"key": "gpu", "operator": "Exists"}])],
        ],
    ),
    "the volume's node no longer exists": Case(
        "volume_node_gone",
        [N2, SPARE, LOCAL, app("data")],
        [
            "Waiting will not help",
            "Restore the node",
            DATA_LOSS,
            "kubectl delete -n default pvc/data",
        ],
    ),
    "the host is gone, though its zone is there": Case(
        "volume_node_gone",
        [
            N2,
            m.bound(
                "data",
                [{"matchExpressions": [m.expression(m.ZONE, "west"), m.expression(m.HOST, "n1")]}],
            ),
            app("data"),
        ],
    ),
    "the volume gives the node's name in place of its label": Case(
        "volume_label_mismatch",
        [
            m.node("n1.example.internal", host="n1"),
            m.bound("data", m.on("n1.example.internal")),
            app("data"),
        ],
        [f"node n1.example.internal has {m.HOST}=n1", "Do not delete the claim"],
        never=[DATA_LOSS, "no such node"],
    ),
    "the volume gives a short host name": Case(
        "volume_label_mismatch",
        [m.node("n1.example.internal"), LOCAL, app("data")],
        [f"has {m.HOST}=n1.example.internal"],
    ),
    "the volume has a beta zone key": Case(
        "volume_label_mismatch",
        [N1, N2, m.bound("data", [m.term(BETA_ZONE, "east")]), app("data")],
        [f"has {m.ZONE}=east instead", f"kubectl label node/n1 {BETA_ZONE}=east"],
        never=[DATA_LOSS],
    ),
    "two claims need different zones": Case(
        "volumes_conflict",
        [
            [
                N1,
                N2,
                m.bound("a", [m.term(m.ZONE, "east")]),
                m.bound("b", [m.term(m.ZONE, "west")]),
            ],
            [m.bound("anywhere"), app("a", "anywhere", "b")],
        ],
        [
            f'"a" needs {m.ZONE} in (east)',
            f'"b" needs {m.ZONE} in (west)',
            "More nodes cannot help",
        ],
    ),
    "the cluster has no nodes": Case("no_nodes", [m.bound("data"), app("data")]),
}

STATIC = [N1, m.static_class()]
WANTS_LOCAL = [m.claim("data", class_name="local"), app("data")]
MATCHING = {
    "no static volume matches: each with its failing field": Case(
        "no_matching_volume",
        [
            STATIC,
            m.volume("small", m.on("n1"), "5Gi"),
            m.volume("block", m.on("n1"), volumeMode="Block"),
            m.volume("shared", m.on("n1"), accessModes=["ReadOnlyMany"]),
            WANTS_LOCAL,
        ],
        [
            '"small": capacity is 5Gi',
            'volumeMode is "Block", the claim needs "Filesystem"',
            "accessModes are [ReadOnlyMany], the claim needs [ReadWriteOnce]",
        ],
    ),
    "the claim's selector matches no volume": Case(
        "no_matching_volume",
        [
            [STATIC, m.volume("hdd", m.on("n1"), labels={"tier": "slow"}), app("data")],
            m.claim("data", class_name="local", selector={"matchLabels": {"tier": "fast"}}),
        ],
        ["labels are [tier=slow], the claim selects tier in (fast)"],
    ),
    "the only volume is Released": Case(
        "no_matching_volume",
        [
            STATIC,
            m.volume(
                "old",
                phase="Released",
                claimRef={"namespace": "default", "name": "data", "uid": "1"},
            ),
            WANTS_LOCAL,
        ],
        ["it is Released, with a claimRef to an earlier claim default/data", "old claim's data"],
    ),
    "the matching volume is on a node that is gone": Case(
        "no_matching_volume",
        [STATIC, m.volume("far", m.on("n9")), WANTS_LOCAL],
        [f'"far": it needs {m.HOST} in (n9)'],
    ),
    "the matching volume is on a cordoned node": Case(
        "node_cordoned",
        [STATIC, cordoned("n2"), m.volume("disk", m.on("n2")), WANTS_LOCAL],
        ["only n2, which is cordoned"],
        never=["n1"],
    ),
    "the class has no volumes": Case(
        "class_has_no_volumes", [STATIC, m.volume("other", class_name="x"), WANTS_LOCAL]
    ),
    "sizes that look alike": Case(
        "no_matching_volume",
        [STATIC, m.volume("almost", size=10 * m.GI - 1), WANTS_LOCAL],
        ["10,737,418,239 bytes", "10,737,418,240 bytes"],
    ),
    "class unset, and no default": Case(
        "class_unset",
        [STATIC, FAST, m.claim("data", class_name=None), app("data")],
        ["no default class", "classes that exist: fast, local"],
    ),
    "class empty": Case(
        "class_empty",
        [STATIC, m.claim("data", class_name=""), app("data")],
        ['storageClassName ""', "classes that exist: local"],
    ),
    "class mistyped": Case(
        "class_not_found",
        [STATIC, FAST, m.claim("data", class_name="fsat"), app("data")],
        ['class "fsat"', "classes that exist: fast, local", 'with class "fast"'],
    ),
    "a class that exists only as a name on volumes": Case(
        "no_matching_volume",
        [
            STATIC,
            m.volume("v", size="1Gi", class_name="manual"),
            m.claim("data", class_name="manual"),
            app("data"),
        ],
        ["capacity is 1Gi"],
    ),
    "the claim names a volume that does not exist": Case(
        "claim_unbound_immediate",
        [STATIC, m.claim("data", class_name="local", volumeName="typo"), app("data")],
        ['asks for volume "typo", but it does not exist'],
    ),
}

WANTS_FAST = [N1, N2, FAST, m.claim("data", "60Gi"), app("data")]
PROVISIONING = {
    "no capacity is published": Case(
        "capacity_not_published", WANTS_FAST, ["publishes no capacity", "--enable-capacity"]
    ),
    "zero is published": Case(
        "capacity_zero", [WANTS_FAST, m.capacity("n1", 0)], ["n1: 0 reported", "no report for n2"]
    ),
    "too little is published": Case(
        "not_enough_storage",
        [WANTS_FAST, m.capacity("n1", "50Gi"), m.capacity("n2", "60G")],
        ["n2: 60G reported, 0 in flight, 60Gi needed", "n1: 50Gi reported"],
    ),
    "a driver that reports no capacity is not blamed for that": Case(
        "storage_fine",
        [N1, m.storage_class("fast"), m.csi_driver(capacity=False), m.claim("data"), app("data")],
        never=["capacity"],
    ),
    "another claim holds the room": Case(
        "storage_in_flight",
        [WANTS_FAST, m.capacity("n1", "100Gi"), m.claim("hung", "50Gi", selected="n1")],
        ["n1: 100Gi reported, 50Gi in flight (default/hung), 60Gi needed"],
    ),
    "two claims fit alone but not together": Case(
        "not_enough_storage_together",
        [
            N1,
            FAST,
            m.capacity("n1", "100Gi"),
            m.claim("a", "60Gi"),
            m.claim("b", "60Gi"),
            app("a", "b"),
        ],
        ['claims "a", "b" together need 120Gi'],
        never=["additive"],
    ),
    "the one node with room is tainted": Case(
        "node_tainted",
        [WANTS_FAST, OTHER, m.capacity("other", "1Ti"), m.capacity("n1", "1Gi")],
        ["only other", "n1: 1Gi reported"],
    ),
    "the class may not provision where the nodes are": Case(
        "topology_not_allowed",
        [
            [N1, m.claim("data"), app("data")],
            m.storage_class(
                "fast",
                allowedTopologies=[
                    {"matchLabelExpressions": [{"key": m.ZONE, "values": ["north"]}]}
                ],
            ),
        ],
        [f"{m.ZONE} in (north)"],
    ),
    "a clone's source is on a cordoned node": Case(
        "node_cordoned",
        [
            cordoned("n1"),
            N2,
            m.storage_class("fast"),
            LOCAL,
            m.claim("copy", **m.clone_of("data")),
            app("copy"),
        ],
        ['claim "copy" allows only n1'],
    ),
    "the node lacks the driver": Case(
        "driver_missing",
        [N1, m.csi_driver(), m.csi_node("n1", []), DISK, app("data")],
        [f"node n1: {m.DRIVER} CSI driver is not installed"],
    ),
    "the selected node is gone": Case(
        "selected_node_gone",
        [N1, FAST, m.claim("data", selected="n9"), app("data")],
        ['claim "data" is tied to node "n9"', UNSELECT],
    ),
    "the selected node is cordoned": Case(
        "selected_node_unusable",
        [cordoned("n1"), N2, FAST, m.claim("data", selected="n1"), app("data")],
        ['node "n1", which is cordoned', UNSELECT],
    ),
    "the selected node cannot reach the pod's other volume": Case(
        "selected_node_unusable",
        [
            N1,
            N2,
            FAST,
            m.bound("log", m.on("n2")),
            m.claim("data", selected="n1"),
            app("data", "log"),
        ],
        ["cannot reach the pod's other volumes"],
    ),
    "the volume is being made, and the report already shows it": Case(
        "provisioning",
        [
            [N1, FAST, m.capacity("n1", 0), m.claim("data", selected="n1"), m.pod("app", "data")],
            event(m.claim("data"), "Provisioning", "making the volume", ago=5),
        ],
        ["which is normal"],
        exit_code=0,
    ),
    "an Immediate claim is being provisioned": Case(
        "provisioning",
        [N1, m.storage_class("fast", mode="Immediate"), m.claim("data"), app("data")],
        exit_code=0,
    ),
    "provisioning keeps failing": Case(
        "provisioning_failing",
        [
            [N1, m.storage_class("fast"), m.claim("data", selected="n1"), m.pod("app", "data")],
            warning(m.claim("data"), "ProvisioningFailed", "no such pool", "2025-01-02T00:00:00Z"),
            warning(m.claim("data"), "ProvisioningFailed", "timeout"),
        ],
        ["ProvisioningFailed: no such pool"],
        never=["timeout"],
    ),
    "the provisioner is silent for an hour": Case(
        "provisioning_stalled",
        [
            N1,
            m.storage_class("fast"),
            m.claim("data", selected="n1"),
            aged(m.pod("app", "data"), 3600),
        ],
        ["Is the provisioner running?"],
        can_be_staged=False,
    ),
    "the pod skipped the scheduler": Case(
        "scheduler_skipped",
        [N1, FAST, m.claim("data"), m.pod("app", "data", nodeName="n1")],
        ["deadlock", "in place of nodeName", f"{m.SELECTED_NODE}=n1"],
    ),
}

CLAIMS = {
    "a Lost claim": Case(
        "claim_lost",
        [N2, SPARE, m.bound_claim("foo", "bar", phase="Lost"), app("foo")],
        ['claim "foo" is Lost: its volume "bar" no longer exists', DATA_LOSS],
    ),
    "a Lost claim whose volume has another claim": Case(
        "claim_lost",
        [N1, LOCAL, m.bound_claim("foo", "pv-data", phase="Lost"), app("foo")],
        ["is bound to another claim, default/data"],
        never=[DATA_LOSS],
    ),
    "every bad claim is named, each with its step": Case(
        "claim_lost",
        [
            [N1, m.bound_claim("foo", "bar", phase="Lost"), LOCAL[0], deleting(LOCAL[1])],
            [running("user", "n1", "data"), app("foo", "data", "absent")],
        ],
        [
            "(and 2 more causes)",
            'create PersistentVolume "bar"',
            'claim "data" is being deleted',
            "to be stopped: user",
            "first retain its volume",
            'claim "absent" does not exist',
            "correct the pod's claimName",
        ],
        can_be_staged=False,
    ),
    "a claim name that no claim could have": Case(
        "claim_not_found", [N1, app("../../nodes/n1")], ['claim "../../nodes/n1" does not exist']
    ),
    "a Bound claim's volume is not there": Case(
        "volume_not_found", [N1, LOCAL[1], app("data")], never=[DATA_LOSS]
    ),
    "an ephemeral claim is absent for a moment": Case(
        "ephemeral_claim_pending", [N1, app(volumes=SCRATCH)], ["which is normal"], exit_code=0
    ),
    "an ephemeral claim is absent for ten minutes": Case(
        "ephemeral_claim_overdue",
        [N1, aged(app(volumes=SCRATCH), 600)],
        ["resourcequota", "ephemeral volume controller"],
        can_be_staged=False,
    ),
    "an ephemeral claim belongs to another pod": Case(
        "claim_not_owned",
        [N1, controlled(m.claim("app-tmp"), "Pod", "rival"), app(volumes=SCRATCH)],
        ['belongs to pod "rival"'],
    ),
}

PLACED = m.pod("app", "data", nodeName="n2")
SHARING = {
    "a ReadWriteOncePod claim is in use": Case(
        "claim_in_use",
        [N1, N2, ONE_POD, running("holder", "n1", "data"), app("data")],
        ['pod "holder" on node n1'],
    ),
    "a ReadWriteOncePod claim in a rolling update": Case(
        "claim_in_use",
        [N1, ONE_POD, replica(running("old", "n1", "data"), "a"), replica(app("data"), "b")],
        ["strategy: Recreate", "deployment/web"],
    ),
    "a ReadWriteOnce claim in a rolling update": Case(
        "volume_in_use_elsewhere",
        [N1, N2, DISK, replica(running("old", "n1", "data"), "a"), replica(PLACED, "b")],
        ['pod "old" uses it on node n1', "strategy: Recreate"],
    ),
    "a rolling update whose old pod fills the volume's node": Case(
        "node_full",
        [
            [m.node("n1", cpu="1"), LOCAL, replica(running("old", "n1", "data", cpu="1"), "a")],
            replica(app("data", cpu="1"), "b"),
        ],
        ['pod "old" uses it on node n1', "strategy: Recreate"],
    ),
    "two replicas share a ReadWriteOnce claim": Case(
        "volume_in_use_elsewhere",
        [N1, N2, DISK, replica(running("twin", "n1", "data"), "a"), replica(PLACED, "a")],
        ["use a StatefulSet"],
        never=["Recreate"],
    ),
    "a ReadWriteMany claim is used on two nodes": Case(
        "storage_fine",
        [
            N1,
            N2,
            m.bound("data", modes=["ReadWriteMany"], driver=m.DRIVER),
            running("twin", "n1", "data"),
            PLACED,
        ],
        exit_code=0,
    ),
    "the attach limit is reached": Case(
        "attach_limit",
        [
            [N1, m.csi_node("n1", limit=2), DISK, app("data")],
            [m.bound("used", driver=m.DRIVER), running("user", "n1", "used")],
            [m.volume("left", driver=m.DRIVER), m.attachment("left", "n1")],
        ],
        [f"n1: driver {m.DRIVER} has 2 used, limit 2, 1 needed"],
    ),
    "the attach limit is reached on more nodes than are tried first": Case(
        "attach_limit",
        [
            [DISK, app("data")],
            [
                [
                    m.node(n),
                    m.csi_node(n, limit=1),
                    m.volume(n, driver=m.DRIVER),
                    m.attachment(n, n),
                ]
                for n in (f"n{i}" for i in range(12))
            ],
        ],
        ["and 7 more nodes"],
    ),
    "the pod stays Terminating on a dead node": Case(
        "node_down",
        [dead("n1"), DISK, deleting(running("app", "n1", "data"))],
        ["stays Terminating on node n1", *OUT_OF_SERVICE],
        can_be_staged=False,
    ),
    "the replacement waits on the dead node's attachment": Case(
        "node_down",
        [dead("n1"), N2, DISK, m.attachment("pv-data", "n1"), PLACED],
        ["still attached to node n1, which is not ready", *OUT_OF_SERVICE],
    ),
    "an attachment lingers on a healthy node": Case(
        "volume_attached_elsewhere",
        [N1, N2, DISK, m.attachment("pv-data", "n1"), aged(PLACED, 600)],
        ["volumeattachment/pv-data-n1"],
        never=["out-of-service"],
        can_be_staged=False,
    ),
    "the mount fails": Case(
        "mount_failing",
        [N2, DISK, PLACED, warning(PLACED, "FailedMount", "bad superblock")],
        ["FailedMount: bad superblock"],
    ),
    "the mount failed once, and now the image does": Case(
        "storage_fine",
        [
            [N2, DISK, PLACED, warning(PLACED, "FailedMount", "slow")],
            warning(PLACED, "Failed", "ErrImagePull", "2025-01-02T00:00:00Z"),
        ],
        ["ErrImagePull"],
        exit_code=0,
    ),
    "nodeName puts the pod away from its volume": Case(
        "volume_node_affinity", [N1, N2, LOCAL, PLACED], ["node n2", "without spec.nodeName"]
    ),
}

SCHEDULERS = {
    "no scheduler serves the name": Case(
        "no_scheduler",
        [N1, LOCAL, aged(m.pod("app", "data", scheduler="typo"), 600)],
        ['schedulerName "typo"', "must be recreated"],
        can_be_staged=False,
    ),
    "no scheduler serves the name, and the claim is missing too": Case(
        "claim_not_found",
        [N1, aged(m.pod("app", "data", scheduler="typo"), 600)],
        ['schedulerName "typo"'],
        can_be_staged=False,
    ),
    "the pod is new": Case("storage_fine", [N1, LOCAL, m.pod("app", "data")], exit_code=0),
    "the pod is gated": Case(
        "scheduling_gated",
        [
            [N1, LOCAL],
            changed(
                m.pod("app", "data"),
                "status",
                conditions=[
                    {"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}
                ],
            ),
        ],
        exit_code=0,
    ),
    "storage is fine": Case(
        "storage_fine",
        [N1, LOCAL, app("data")],
        ["storage is fine", f'scheduler "volume-scheduler" says: {SCHEDULER_SAYS}'],
    ),
    "storage allows every node, and all are tainted": Case(
        "storage_fine", [OTHER, m.bound("data"), app("data")], [SCHEDULER_SAYS]
    ),
    "every node is too small": Case(
        "storage_fine",
        [[m.node(f"n{i}", cpu="1") for i in range(12)], m.bound("data"), app("data", cpu="2")],
        ["it allows every node, but each is short of cpu"],
    ),
    "the pod mounts nothing": Case("storage_fine", [N1, app()], [SCHEDULER_SAYS]),
    "the pod runs": Case("healthy", [N1, LOCAL, running("app", "n1", "data")], exit_code=0),
}

CASES = NODES | MATCHING | PROVISIONING | CLAIMS | SHARING | SCHEDULERS
