"""Builders of valid manifests, with only what a scenario needs to say."""

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
DRIVER = "lvm.example.com"
GI = 1 << 30


def _object(kind, name, api="v1", *, namespace=None, meta=None, **body):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    metadata |= {key: value for key, value in (meta or {}).items() if value}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def _storage(kind, name, **body):
    return _object(kind, name, "storage.k8s.io/v1", **body)


def node(name, *, host=None, zone=None, labels=None, cpu="64", taints=(), disk=None, budgets=None):
    labels = {HOST: host or name, **({ZONE: zone} if zone else {}), **(labels or {})}
    resources = {"cpu": cpu, "memory": "256Gi", "pods": "250"}
    resources |= {"ephemeral-storage": disk} if disk else {}
    annotations = {f"volume-extender/budget.{name}": size for name, size in (budgets or {}).items()}
    status = {
        "allocatable": resources,
        "capacity": resources,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    meta = {"labels": labels, "annotations": annotations}
    return _object("Node", name, meta=meta, spec={"taints": [*taints]}, status=status)


def storage_class(
    name, provisioner=DRIVER, *, mode="WaitForFirstConsumer", annotations=None, **more
):
    return _storage(
        "StorageClass",
        name,
        meta={"annotations": annotations},
        provisioner=provisioner,
        volumeBindingMode=mode,
        **more,
    )


def static_class(name="local"):
    return storage_class(name, "kubernetes.io/no-provisioner")


def csi_driver(name=DRIVER, *, capacity=True):
    return _storage("CSIDriver", name, spec={"storageCapacity": capacity})


def tracked_class(name="fast", **more):
    """A class, and a driver that reports capacity for it."""
    made = storage_class(name, **more)
    return [made, csi_driver(made["provisioner"])]


def csi_node(name, drivers=(DRIVER,), *, limit=None, migrated=None):
    allocatable = {} if limit is None else {"allocatable": {"count": limit}}
    annotations = migrated and {"storage.alpha.kubernetes.io/migrated-plugins": migrated}
    spec = {"drivers": [{"name": driver, "nodeID": name, **allocatable} for driver in drivers]}
    return _storage("CSINode", name, meta={"annotations": annotations}, spec=spec)


def capacity(host, size, class_name="fast", *, name=None, topology=None, **more):
    return _storage(
        "CSIStorageCapacity",
        name or f"{class_name}-{host}",
        namespace="default",
        storageClassName=class_name,
        nodeTopology={"matchLabels": {HOST: host}} if topology is None else topology,
        **({} if size is None else {"capacity": str(size)}),
        **more,
    )


def attachment(volume_name, node_name, driver=DRIVER):
    source = {"persistentVolumeName": volume_name}
    spec = {"attacher": driver, "nodeName": node_name, "source": source}
    return _storage("VolumeAttachment", f"{volume_name}-{node_name}", spec=spec)


def expression(key, *values, operator="In"):
    return {"key": key, "operator": operator, **({"values": [*values]} if values else {})}


def term(key, *values, operator="In"):
    return {"matchExpressions": [expression(key, *values, operator=operator)]}


def on(*hosts):
    """The affinity terms of a volume that is on any of these hosts."""
    return [term(HOST, *hosts)]


def volume(
    name,
    terms=None,
    size="10Gi",
    class_name="local",
    *,
    driver=None,
    source=None,
    labels=None,
    annotations=None,
    phase="Available",
    **spec,
):
    csi = driver and {"csi": {"driver": driver, "volumeHandle": name}}
    spec = {
        "capacity": {"storage": str(size)},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": class_name,
        **(source or csi or {"hostPath": {"path": f"/mnt/{name}"}}),
        **({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if terms else {}),
        **spec,
    }
    meta = {"labels": labels, "annotations": annotations}
    return _object("PersistentVolume", name, meta=meta, spec=spec, status={"phase": phase})


def claim(
    name,
    size="10Gi",
    class_name="fast",
    *,
    namespace="default",
    annotations=None,
    selected=None,
    phase="Pending",
    meta=None,
    **spec,
):
    annotations = {**(annotations or {}), **({} if selected is None else {SELECTED_NODE: selected})}
    return _object(
        "PersistentVolumeClaim",
        name,
        namespace=namespace,
        meta={"annotations": annotations, **(meta or {})},
        spec={
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": str(size)}},
            **({} if class_name is None else {"storageClassName": class_name}),
            **spec,
        },
        status={"phase": phase},
    )


def bound_claim(name, volume_name, size="10Gi", class_name="local", *, phase="Bound", **more):
    annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    return claim(
        name, size, class_name, annotations=annotations, phase=phase, volumeName=volume_name, **more
    )


def bound(name, terms=None, size="10Gi", class_name="local", *, modes=("ReadWriteOnce",), **more):
    """Volume `pv-<name>`, and claim `<name>` that is bound to it."""
    reference = {"namespace": "default", "name": name}
    options = {"claimRef": reference, "phase": "Bound", "accessModes": [*modes], **more}
    return [
        volume(f"pv-{name}", terms, size, class_name, **options),
        bound_claim(name, f"pv-{name}", size, class_name, accessModes=[*modes]),
    ]


def provisioned(claim, host, size, driver=DRIVER):
    """The volume that a node-local driver makes for a claim."""
    meta = claim["metadata"]
    return volume(
        f"pvc-{meta['uid']}",
        on(host),
        size,
        claim["spec"]["storageClassName"],
        driver=driver if "/" not in driver else None,  # no CSI driver has a slash in its name
        annotations={PROVISIONED_BY: driver},
        accessModes=claim["spec"]["accessModes"],
        claimRef={key: meta[key] for key in ("namespace", "name", "uid")},
        persistentVolumeReclaimPolicy="Delete",
    )


def resized_at(time):
    """What the API server records in a volume's metadata when its capacity is patched."""
    owned = {"f:spec": {"f:capacity": {"f:storage": {}}}}
    return {"managedFields": [{"manager": "csi-resizer", "time": time, "fieldsV1": owned}]}


def selected_at(time):
    """What the API server records in a claim's metadata when its node is selected."""
    owned = {"f:metadata": {"f:annotations": {f"f:{SELECTED_NODE}": {}}}}
    return {"managedFields": [{"manager": "volume-extender", "time": time, "fieldsV1": owned}]}


def written_at(time):
    """What the API server records in a report's metadata when its capacity is written."""
    owned = {"f:capacity": {}}
    return {"managedFields": [{"manager": "csi-provisioner", "time": time, "fieldsV1": owned}]}


def clone_of(name):
    return {"dataSource": {"kind": "PersistentVolumeClaim", "name": name}}


def ephemeral(name, size="10Gi", class_name="fast"):
    template = {"spec": claim(name, size, class_name)["spec"]}
    return {"name": name, "ephemeral": {"volumeClaimTemplate": template}}


def owned_by(owner):
    reference = {"apiVersion": "v1", "kind": "Pod", "controller": True}
    return {
        "ownerReferences": [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    }


def pod(
    name,
    *claims,
    namespace="default",
    volumes=(),
    cpu=None,
    labels=None,
    scheduler="volume-scheduler",
    uid=None,
    **spec,
):
    mounts = [
        {"name": f"v{n}", "persistentVolumeClaim": {"claimName": c}} for n, c in enumerate(claims)
    ]
    resources = {"requests": {"cpu": cpu}} if cpu else {}
    spec = {
        "schedulerName": scheduler,
        "containers": [{"name": "main", "image": "database", "resources": resources}],
        "volumes": [*mounts, *volumes],
        "terminationGracePeriodSeconds": 0,  # there is no kubelet to finish a deletion
        **spec,
    }
    return _object("Pod", name, namespace=namespace, meta={"labels": labels, "uid": uid}, spec=spec)


def preferring(term):
    """The part of a pod's spec that favours these nodes above all else."""
    preferred = [{"weight": 100, "preference": term}]
    return {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    }


def flatten(objects):
    for item in objects:
        yield from [item] if isinstance(item, dict) else flatten(item)
