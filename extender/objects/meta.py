"""Metadata that every object has, and the sharing of equal values that saves memory."""

from collections.abc import Hashable
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import field

Labels = dict[str, str]
Time = Annotated[datetime, msgspec.Meta(tz=True)]

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
ADDITIVE = "volume-extender/additive"
POOL = "volume-extender/pool"
BUDGET = "volume-extender/budget"
NEW_NODE_CAPACITY = "volume-extender/new-node-capacity"
NEW_NODE = "volume-extender/new-node"  # on a pod: the node that came for it
SHARE = "volume-extender/share"
REBUILD_AFTER = "volume-extender/rebuild-after"
REBUILD = "volume-extender/rebuild"  # a label and annotation on volumes, a finalizer on claims
RETRY = "volume-extender/retry"
PLACEHOLDER = "volume-extender/placeholder"  # a label, an annotation and a scheduling gate


class Struct(msgspec.Struct, rename="camel", gc=False):
    """Part of an object. Treat it as read-only: the view hands out no copies."""


class Value(msgspec.Struct, rename="camel", gc=False, frozen=True):
    """A hashable part of an object, which can key an index or be shared."""


@lru_cache(maxsize=32768)
def shared(value: Hashable) -> Any:
    """One instance for all equal values, since many objects repeat them."""
    return value


def shared_labels(labels: Labels) -> Labels:
    return dict(zip(map(shared, labels), map(shared, labels.values()), strict=True))


class Annotations(Value, frozen=True):
    """The annotations that are read. None means absent, which differs from empty."""

    selected_node: str | None = field(default=None, name=SELECTED_NODE)
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    provisioned_by: str | None = field(default=None, name="pv.kubernetes.io/provisioned-by")
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    is_default_class: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    migrated_plugins: str = field(default="", name="storage.alpha.kubernetes.io/migrated-plugins")
    additive: str = field(default="", name=ADDITIVE)
    pool: str = field(default="", name=POOL)
    budget: str = field(default="", name=BUDGET)
    new_node_capacity: str = field(default="", name=NEW_NODE_CAPACITY)
    new_node: str = field(default="", name=NEW_NODE)
    share: str = field(default="", name=SHARE)
    rebuild_after: str = field(default="", name=REBUILD_AFTER)
    rebuild: str = field(default="", name=REBUILD)
    placeholder: str = field(default="", name=PLACEHOLDER)


class OwnerReference(Value, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(Struct):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: Labels = field(default_factory=dict)
    annotations: Annotations = Annotations()
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.namespace = shared(self.namespace)
        self.annotations = shared(self.annotations)
        self.owner_references = shared(self.owner_references)
        self.finalizers = shared(self.finalizers)


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


class Object(Struct, eq=False):
    """One version of an API object. Compared by identity, so indexes can hold it in sets."""

    metadata: ObjectMeta = field(default_factory=ObjectMeta)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def key(self) -> str:
        """`namespace/name`, or the bare name of a cluster-scoped object."""
        return key_of(self.metadata.namespace, self.metadata.name)

    @property
    def is_deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def controller(self) -> OwnerReference | None:
        return next((ref for ref in self.metadata.owner_references if ref.controller), None)


class Condition(Value, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
