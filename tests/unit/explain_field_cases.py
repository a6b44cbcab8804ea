"""Situations in which a plausible answer misleads, or its advice does harm. The pod is `app`."""

from tests.harness import manifests as m
from tests.unit.explain_cases import (
    DATA_LOSS,
    DISK,
    FAST,
    LOCAL,
    N1,
    N2,
    PLACED,
    SPARE,
    STATIC,
    WANTS_LOCAL,
    Case,
    aged,
    app,
    changed,
    controlled,
    cordoned,
    dead,
    deleting,
    event,
    running,
    taint,
    warning,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DB = {"app": "db"}
N3 = m.node("n3", zone="east")
EBS, EBS_PLUGIN = "ebs.csi.aws.com", "kubernetes.io/aws-ebs"
NO_DELETION = ["kubectl delete", DATA_LOSS]
CLEARED = "storage is fine"


def pod_term(key=m.HOST, labels=DB, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **more}


def apart(*args, **more):
    return {"podAntiAffinity": {REQUIRED: [pod_term(*args, **more)]}}


def beside(*args, **more):
    return {"podAffinity": {REQUIRED: [pod_term(*args, **more)]}}


def spread(key=m.HOST, **more):
    return [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **pod_term(key), **more}]


def listening(port, **more):
    ports = [{"containerPort": port, "hostPort": port, **more}]
    return [{"name": "main", "image": "database", "ports": ports}]


def of_set(pod):
    return controlled(pod, "StatefulSet", "db")


def finished(pod):
    return changed(pod, "status", phase="Succeeded")


def tainted(*args):
    return changed(N1, "spec", taints=[taint(*args)])


def attachment(status):
    return m.attachment("pv-data", "n2") | {"status": status}


def in_zone(zone):
    return [m.term(m.ZONE, zone)]


SIBLING = running("sibling", "n1", labels=DB)
SMALL_ON_N2 = [N1, N2, FAST, m.capacity("n1", "1Ti"), m.capacity("n2", "5Gi"), m.claim("data")]

OTHER_PODS = {
    "the volume ties the pod to a node where it repels a sibling": Case(
        "pod_anti_affinity",
        [N1, N2, LOCAL, SIBLING, app("data", labels=DB, affinity=apart())],
        ['claim "data" allows only n1, which runs pod "sibling"', "could run on n2"],
        never=[CLEARED],
    ),
    "a pod in the volume's zone repels this one": Case(
        "pod_anti_affinity",
        [N1, N2, N3, LOCAL, running("shy", "n3", affinity=apart(m.ZONE)), app("data", labels=DB)],
        [f'shares {m.ZONE}=east with pod "shy", whose anti-affinity repels this pod'],
    ),
    "the repelling pod has finished": Case(
        "storage_fine", [N1, LOCAL, finished(SIBLING), app("data", affinity=apart())]
    ),
    "the pod must be beside one that runs away from its volume": Case(
        "pod_affinity",
        [N1, N2, LOCAL, running("cache", "n2", labels=DB), app("data", affinity=beside())],
        ["only n1, which fails the pod's affinity for a pod with app in (db)"],
    ),
    "the first of pods that attract each other goes anywhere": Case(
        "storage_fine", [N1, LOCAL, app("data", labels=DB, affinity=beside())], ["n1 looks open"]
    ),
    "spread forbids the volume's zone": Case(
        "topology_spread",
        [N1, N2, LOCAL, SIBLING, app("data", labels=DB, topologySpreadConstraints=spread(m.ZONE))],
        [f"{m.ZONE}=east has 1 matching pod, the emptiest has 0, and maxSkew is 1"],
    ),
    "the host port is taken on the volume's node": Case(
        "host_port",
        [
            [N1, N2, LOCAL, running("proxy", "n1", containers=listening(5432))],
            app("data", containers=listening(5432, hostIP="192.0.2.1")),
        ],
        ['has host port 5432/TCP in use by pod "proxy"'],
    ),
    "anti-affinity leaves one node, whose disk is too small": Case(
        "not_enough_storage",
        [SMALL_ON_N2, SIBLING, app("data", labels=DB, affinity=apart())],
        [
            "too little room on node n2; pod anti-affinity keeps the pod off others",
            'n1 runs pod "sibling"',
            "n2: 5Gi reported",
        ],
        never=[CLEARED],
    ),
    "spread leaves one node, whose disk is too small": Case(
        "not_enough_storage",
        [SMALL_ON_N2, SIBLING, app("data", labels=DB, topologySpreadConstraints=spread())],
        ["node n2; topology spread keeps the pod off others", "n2: 5Gi reported"],
    ),
    "anti-affinity leaves one node, whose static volume is too small": Case(
        "no_matching_volume",
        [
            [
                STATIC,
                N2,
                SIBLING,
                m.volume("big", m.on("n1")),
                m.volume("small", m.on("n2"), "1Gi"),
            ],
            [WANTS_LOCAL[0], app("data", labels=DB, affinity=apart())],
        ],
        ['"small": capacity is 1Gi', 'n1 runs pod "sibling"'],
    ),
    "anti-affinity rules out every node, whatever the volume": Case(
        "storage_fine",
        [N1, m.bound("data"), SIBLING, app("data", affinity=apart())],
        ['it allows every node, but n1 runs pod "sibling"'],
    ),
    "the scheduler refuses the volume's node for a reason that is not checked": Case(
        "unexplained", [N1, N2, LOCAL, app("data")], ["only n1", "says: 0/1"], never=[CLEARED]
    ),
    "all forty nodes of the volume's zone are full": Case(
        "node_full",
        [
            [N2, m.bound("data", in_zone("east")), app("data", cpu="1")],
            [
                [m.node(f"e{i}", zone="east", cpu="1"), running(f"p{i}", f"e{i}", cpu="1")]
                for i in range(40)
            ],
        ],
        ["and 37 more, but each is short of cpu"],
    ),
    "only the last of forty nodes has CPU": Case(
        "storage_fine",
        [
            [m.bound("data"), m.pod("app", "data", cpu="1"), m.node("last")],
            [[m.node(f"e{i}", cpu="1"), running(f"p{i}", f"e{i}", cpu="1")] for i in range(39)],
        ],
        exit_code=0,
    ),
    "the pod waits for its victim": Case(
        "preempting",
        [
            [m.node("n1", cpu="1"), N2, LOCAL],
            changed(
                running("victim", "n1", cpu="1"),
                "metadata",
                deletionTimestamp="2999-01-01T00:00:00Z",
            ),
            changed(app("data", cpu="1"), "status", nominatedNodeName="n1"),
        ],
        exit_code=0,
        can_be_staged=False,
    ),
    "its victim should have gone long ago": Case(
        "node_full",
        [
            [m.node("n1", cpu="1"), N2, LOCAL, deleting(running("victim", "n1", cpu="1"))],
            changed(app("data", cpu="1"), "status", nominatedNodeName="n1"),
        ],
        can_be_staged=False,
    ),
}

KEPT_TAINTS = {
    ("node.kubernetes.io/disk-pressure",): "Free disk space",
    ("node.kubernetes.io/memory-pressure",): "Free memory",
    ("node.kubernetes.io/out-of-service", "nodeshutdown", "NoExecute"): "Repair it first",
    ("node.cloudprovider.kubernetes.io/uninitialized", "true"): "cloud-controller-manager",
    ("node-role.kubernetes.io/control-plane",): "kept for system pods",
    ("CriticalAddonsOnly", "true"): "kept for system pods",
    ("dedicated", "infra"): "kept for system pods",
    ("ToBeDeletedByClusterAutoscaler", "1700000000"): "A controller manages",
    ("karpenter.sh/disrupted",): "A controller manages",
    ("node.cilium.io/agent-not-ready", "true"): "A controller manages",
}
TAINTS = {
    f"the taint {spelling[0]} is left alone": Case(
        "node_tainted",
        [tainted(*spelling), N2, LOCAL, app("data")],
        [advice],
        never=["kubectl taint", "toleration"],
    )
    for spelling, advice in KEPT_TAINTS.items()
} | {
    "the workers are out of attach slots, and a system node is tainted": Case(
        "attach_limit",
        [
            [N1, m.csi_node("n1", limit=0), DISK, app("data"), m.csi_node("boss", limit=9)],
            m.node("boss", taints=[taint("node-role.kubernetes.io/control-plane")]),
        ],
        ["0 used, limit 0, 1 needed"],
        never=["kubectl taint"],
    ),
}

OLD_DISK = m.bound("data", in_zone("east"), source={"awsElasticBlockStore": {"volumeID": "vol-1"}})
DRIVER_KEY = "topology.lvm.example.com/node"
ON_DRIVERS_NODE = m.bound("data", [m.term(DRIVER_KEY, "n1")], driver=m.DRIVER)
TWO_LOCAL = [LOCAL, m.bound("wal", m.on("n1")), m.bound("backup", driver=m.DRIVER)]
REPLICA = of_set(app("data", "wal", "backup"))
PEER = of_set(running("peer", "n2"))
REBUILD = "volume-extender rebuild -n default pod/app"
AFRESH = "kubectl delete -n default pvc/data pvc/wal --wait=false"

DATA = {
    "an in-tree disk's node lacks the CSI driver": Case(
        "driver_missing",
        [N1, m.csi_node("n1", [], migrated=EBS_PLUGIN), OLD_DISK, app("data")],
        [EBS],
        never=[*NO_DELETION, "kubectl label", "no such node"],
    ),
    "an in-tree class waits for a CSI driver that is absent": Case(
        "driver_missing",
        [
            [N1, m.csi_node("n1", [], migrated=EBS_PLUGIN), m.storage_class("fast", EBS_PLUGIN)],
            [m.claim("data", selected="n1"), app("data")],
        ],
        [EBS],
        never=[f"logs of {EBS_PLUGIN}"],
    ),
    "the volume needs its driver's label, and the driver is absent": Case(
        "driver_missing",
        [N1, m.csi_node("n1", []), ON_DRIVERS_NODE, app("data")],
        [f"needs CSI driver {m.DRIVER}, and it is not installed on node n1"],
        never=[*NO_DELETION, "kubectl label"],
    ),
    "the driver is absent everywhere, and its label says nothing of the node": Case(
        "driver_missing",
        [N1, m.bound("data", [m.term(DRIVER_KEY, "7f3a")], driver=m.DRIVER), app("data")],
        ["not installed on any node"],
        never=NO_DELETION,
    ),
    "the driver runs, and its label was removed": Case(
        "volume_label_mismatch",
        [N1, m.csi_node("n1"), ON_DRIVERS_NODE, app("data")],
        ["Restart the node plugin"],
        never=[*NO_DELETION, "kubectl label"],
    ),
    "the driver runs elsewhere, and the volume's node is gone": Case(
        "volume_node_gone",
        [
            m.node("n2", labels={DRIVER_KEY: "n2"}),
            m.csi_node("n2"),
            SPARE,
            ON_DRIVERS_NODE,
            app("data"),
        ],
        [DATA_LOSS],
    ),
    "a cloud disk's zone has no node": Case(
        "volume_node_gone",
        [N2, m.bound("data", in_zone("east"), driver=m.DRIVER), app("data")],
        ["Add a node there", "Keep the claim"],
        never=NO_DELETION,
    ),
    "a network share is pinned to a node that is gone": Case(
        "volume_node_gone",
        [
            N2,
            m.bound("data", m.on("n1"), source={"nfs": {"server": "nas", "path": "/"}}),
            app("data"),
        ],
        never=NO_DELETION,
    ),
    "two claims are in different zones, and one zone is empty": Case(
        "volumes_conflict",
        [N1, m.bound("a", in_zone("east")), m.bound("b", in_zone("north")), app("a", "b")],
        ["More nodes cannot help"],
        never=NO_DELETION,
    ),
    "two empty label values are no near miss": Case(
        "volume_node_gone",
        [
            m.node("n1", labels={"worker": ""}),
            m.bound("data", [m.term("has-ssd", "")]),
            app("data"),
        ],
        never=["kubectl label", *NO_DELETION],
    ),
    "the lost node's name as the value of an unrelated label is no near miss": Case(
        "volume_node_gone", [m.node("n2", labels={"replaces": "n1"}), LOCAL, app("data")]
    ),
    "the same host name in another domain is no near miss": Case(
        "volume_node_gone",
        [m.node("db.west.example"), m.bound("data", m.on("db.east.example")), app("data")],
    ),
    "a replica's node is gone": Case(
        "volume_node_gone", [N2, SPARE, TWO_LOCAL, PEER, REPLICA], ["on n2", REBUILD], NO_DELETION
    ),
    "the only replica's node is gone, and no other has room": Case(
        "volume_node_gone", [N2, TWO_LOCAL, REPLICA], ["add a node or room"], NO_DELETION
    ),
    "the only replica's node is gone": Case(
        "volume_node_gone",
        [N2, SPARE, TWO_LOCAL, REPLICA],
        [AFRESH, "kubectl delete -n default pod/app"],
        never=["pvc/backup", "pvc/data --wait", "default pvc/wal"],
    ),
    "one claim is Lost, and the other's node is gone": Case(
        "claim_lost",
        [
            [N2, SPARE],
            m.bound_claim("data", "gone", phase="Lost"),
            m.bound("wal", m.on("n1")),
            app("data", "wal"),
        ],
        [AFRESH],
    ),
    "a replica's node is cordoned": Case(
        "node_cordoned",
        [cordoned("n1"), N2, TWO_LOCAL, PEER, REPLICA],
        ["kubectl uncordon node/n1 2. If n1 will not come back", REBUILD],
        never=["pvc/backup"],
    ),
    "a replica's node is dead": Case(
        "node_down",
        [dead("n1"), N2, TWO_LOCAL, PEER, of_set(running("app", "n1", "data", "wal", "backup"))],
        ["1. Bring the node back", REBUILD],
    ),
    "the only replica's node is cordoned": Case(
        "node_cordoned", [cordoned("n1"), N2, TWO_LOCAL, REPLICA], never=NO_DELETION
    ),
    "the other replica's node is dead too": Case(
        "node_not_ready", [dead("n1"), dead("n2"), TWO_LOCAL, PEER, REPLICA], never=NO_DELETION
    ),
    "a replica's cloud disk is in a zone whose one node is cordoned": Case(
        "node_cordoned",
        [
            [changed(N1, "spec", unschedulable=True), N2, PEER, of_set(app("data"))],
            m.bound("data", in_zone("east"), driver=m.DRIVER),
        ],
        never=NO_DELETION,
    ),
}

SELECTED = m.claim("data", "60Gi", selected="n2")
UNTRACKED = [N1, N2, m.storage_class("fast")]
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
THIN = m.tracked_class(provisioner="local.csi.openebs.io", parameters={"thinProvision": "yes"})
HALF_BOUND = [
    [N1, N2, FAST, m.capacity("n1", "5Gi"), m.capacity("n2", "1Ti"), m.claim("wal")],
    aged(app("data", "wal"), 900),
]
MADE = m.bound("data", m.on("n1"), class_name="fast", annotations={m.PROVISIONED_BY: m.DRIVER})

NEW_CLAIMS = {
    "the claim is selected onto a node that is too small": Case(
        "selected_node_unusable",
        [N2, FAST, m.capacity("n2", "5Gi"), SELECTED, m.pod("app", "data")],
        ["n2: 5Gi reported"],
        never=["which is normal"],
    ),
    "provisioning failed on another node an hour ago, and now runs": Case(
        "provisioning",
        [
            [UNTRACKED, aged(SELECTED, 4000), aged(m.pod("app", "data"), 4000)],
            event(SELECTED, "ProvisioningFailed", "no space on n1", 3600, "Warning"),
        ],
        ["on node n2, which is normal"],
        exit_code=0,
    ),
    "a new attempt has overtaken an old failure": Case(
        "provisioning",
        [
            [UNTRACKED, aged(SELECTED, 4000), aged(m.pod("app", "data"), 4000)],
            event(SELECTED, "ProvisioningFailed", "no space", 3600, "Warning"),
            event(SELECTED, "Provisioning", "making the volume", 10),
        ],
        exit_code=0,
        can_be_staged=False,
    ),
    "a failure has not been repeated for an hour, and the pod is new": Case(
        "provisioning",
        [
            [UNTRACKED, SELECTED, m.pod("app", "data")],
            event(SELECTED, "ProvisioningFailed", "no space", 3600, "Warning"),
        ],
        ["An earlier attempt failed: no space"],
        exit_code=0,
        can_be_staged=False,
    ),
    "a retry has not overtaken the failure before it": Case(
        "provisioning_failing",
        [
            [UNTRACKED, SELECTED, m.pod("app", "data")],
            event(SELECTED, "ProvisioningFailed", "no such pool", 120, "Warning"),
            event(SELECTED, "ProvisioningFailed", "context deadline exceeded", 60, "Warning"),
            event(SELECTED, "Provisioning", "making the volume", 10),
        ],
        ["no such pool"],
        never=["deadline"],
    ),
    "the provisioner has just turned a node down": Case(
        "provisioning_failing",
        [
            UNTRACKED,
            m.claim("data"),
            app("data"),
            warning(SELECTED, "ProvisioningFailed", "n1 is full"),
        ],
        ["ProvisioningFailed: n1 is full"],
        never=[CLEARED, "selected-node"],
    ),
    "a thin class reports zero": Case(
        "capacity_zero",
        [N1, THIN, m.capacity("n1", 0), m.claim("data"), app("data")],
        ["zero need not mean full"],
        never=["The disks are full"],
    ),
    "a finished pod's ephemeral volume fills the disk": Case(
        "not_enough_storage",
        [
            [N1, FAST, m.capacity("n1", "5Gi"), m.claim("data"), app("data")],
            finished(running("import", "n1", volumes=[m.ephemeral("tmp", "90Gi")])),
            m.bound("import-tmp", m.on("n1"), "90Gi", "fast"),
        ],
        ["1 finished pod still holds 90Gi", "default/import"],
    ),
    "one of two new claims was bound, and the other does not fit beside it": Case(
        "not_enough_storage",
        [HALF_BOUND, aged(MADE[0], 890), MADE[1]],
        ['claim "data", still empty, pins the pod there', "kubectl delete -n default pvc/data"],
        can_be_staged=False,
    ),
    "the bound claim is older than the pod, which may have run before": Case(
        "not_enough_storage",
        [HALF_BOUND, aged(MADE[0], 9000), MADE[1]],
        ["empty unless the pod has run before"],
        never=["kubectl delete"],
        can_be_staged=False,
    ),
    "a new claim was added to a pod that has data": Case(
        "not_enough_storage",
        [
            HALF_BOUND[0][:-1],
            aged(m.claim("wal"), 900),
            HALF_BOUND[1],
            MADE[0],
            aged(MADE[1], 9000),
        ],
        ['claim "data" pins the pod there'],
        never=["empty", "kubectl delete"],
        can_be_staged=False,
    ),
    "the bound claim is on a volume that someone prepared": Case(
        "not_enough_storage",
        [HALF_BOUND, LOCAL],
        ['claim "data" pins the pod there'],
        never=["empty", "kubectl delete"],
    ),
    "a finished pod keeps a deleted claim": Case(
        "claim_deleting",
        [N1, LOCAL[0], deleting(LOCAL[1]), finished(running("import", "n1", "data")), app("data")],
        ["or its Job", "kubectl delete -n default pod/import"],
        can_be_staged=False,
    ),
    "a claim for a volume of no class was given the default class": Case(
        "claim_unbound_immediate",
        [
            [N1, m.storage_class("fast", annotations=DEFAULT), m.volume("share", class_name="")],
            [m.claim("data", volumeName="share"), app("data")],
        ],
        ["given the default class", 'with storageClassName: "". Keep spec.volumeName'],
        never=["without spec.volumeName"],
    ),
    "of two classes only the later provisions": Case(
        "class_unset",
        [N1, m.static_class("attic"), FAST, m.claim("data", class_name=None), app("data")],
        ['{"storageClassName": "fast"}'],
    ),
    "two classes could be meant": Case(
        "class_unset",
        [N1, m.storage_class("slow"), FAST, m.claim("data", class_name=None), app("data")],
        ["These provision: fast, slow"],
        never=["kubectl"],
    ),
    "the Released volume was another claim's": Case(
        "no_matching_volume",
        [
            STATIC,
            m.volume(
                "old", phase="Released", claimRef={"namespace": "hr", "name": "pay", "uid": "1"}
            ),
            WANTS_LOCAL,
        ],
        ["the data of hr/pay"],
        never=["kubectl patch"],
    ),
    "an Immediate claim has a volume that matches": Case(
        "claim_unbound_immediate",
        [
            [N1, m.storage_class("fast", mode="Immediate"), m.volume("share", class_name="fast")],
            [m.claim("data"), app("data")],
        ],
        ['give it volume "share"'],
        never=["provisioning"],
        exit_code=0,
    ),
}

TIMEOUT = "Unable to attach or mount volumes: timed out waiting for the condition"
NFS = [{"name": "share", "nfs": {"server": "nas.example", "path": "/"}}]
SECRETS = [{"name": "keys", "csi": {"driver": "keys.example.com"}}]

MOUNTING = {
    "a later timeout does not hide the attach error": Case(
        "mount_failing",
        [
            [
                N2,
                DISK,
                PLACED,
                event(PLACED, "FailedAttachVolume", "replica is faulted", 300, "Warning"),
            ],
            event(PLACED, "FailedMount", TIMEOUT, 60, "Warning"),
        ],
        ["FailedAttachVolume: replica is faulted"],
        never=["timed out"],
    ),
    "the attach error is only on the VolumeAttachment": Case(
        "mount_failing",
        [N2, DISK, PLACED, attachment({"attached": False, "attachError": {"message": "no quota"}})],
        ["VolumeAttachment pv-data-n2: no quota"],
    ),
    "the volume was attached after all": Case(
        "storage_fine",
        [
            [N2, DISK, PLACED, attachment({"attached": True})],
            event(PLACED, "FailedAttachVolume", "rate limit exceeded", 300, "Warning"),
        ],
        exit_code=0,
    ),
    "the image is being pulled, so the mount has succeeded": Case(
        "storage_fine",
        [
            [N2, DISK, PLACED, event(PLACED, "FailedMount", "device is busy", 300, "Warning")],
            event(PLACED, "Pulling", "a large image", 200),
        ],
        exit_code=0,
    ),
    "a timeout does not hide that the node lacks the driver": Case(
        "driver_missing",
        [
            N2,
            m.csi_driver(),
            m.csi_node("n2", []),
            DISK,
            PLACED,
            warning(PLACED, "FailedMount", TIMEOUT),
        ],
    ),
    "an inline NFS volume fails to mount": Case(
        "mount_failing",
        [
            N2,
            m.pod("app", volumes=NFS, nodeName="n2"),
            warning(PLACED, "FailedMount", "access denied"),
        ],
    ),
    "an inline CSI volume's driver is absent": Case(
        "driver_missing",
        [N2, m.csi_node("n2"), m.pod("app", volumes=SECRETS, nodeName="n2")],
        ['inline volume "keys" needs CSI driver keys.example.com'],
    ),
    "the pod runs on a node that is not ready": Case(
        "node_down", [dead("n1"), DISK, running("app", "n1", "data")], never=NO_DELETION
    ),
}

FIELD_CASES = OTHER_PODS | TAINTS | DATA | NEW_CLAIMS | MOUNTING
