"""Prometheus metrics. Labels take values from a fixed set, but for classes and a few pools."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

PREFIX = "volume_extender"

REQUEST_SECONDS = Histogram(
    f"{PREFIX}_request_duration_seconds",
    "Time to answer a call from the scheduler.",
    ["verb"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.015, 0.05, 0.25, 1, 5, 30, 120, 600),
)
REQUEST_ERRORS = Counter(
    f"{PREFIX}_request_errors", "Calls that were malformed or could not be decided.", ["verb"]
)
LAST_CALL = Gauge(
    f"{PREFIX}_last_call_timestamp_seconds", "When the scheduler last called; 0 on a standby."
)
REFUSALS = Counter(
    f"{PREFIX}_refusals", "Filter calls that gave this cause for at least one node.", ["cause"]
)
BINDS = Counter(f"{PREFIX}_binds", "Bind calls by how they ended.", ["outcome"])
WAITING_BINDS = Gauge(f"{PREFIX}_waiting_binds", "Bind calls that are being held.")
OLDEST_BIND = Gauge(f"{PREFIX}_oldest_waiting_bind_seconds", "Age of the oldest held bind call.")
CHARGED_BYTES = Gauge(f"{PREFIX}_charged_bytes", "Bytes promised but not yet seen in a report.")
EXPIRED_CHARGES = Counter(
    f"{PREFIX}_expired_charges", "Charges dropped although no report reflected them."
)
REFUSED_PODS = Gauge(f"{PREFIX}_refused_pods", "Refused pods that are remembered for a wake-up.")
WAKEUP_EVALUATIONS = Counter(
    f"{PREFIX}_wakeup_evaluations", "Times that a refused pod was judged again after a change."
)
WAKEUPS = Counter(f"{PREFIX}_wakeups", "Pods woken because their answer changed.")
READY = Gauge(f"{PREFIX}_ready", "1 while the view is fit to decide on.")
CACHE_OBJECTS = Gauge(f"{PREFIX}_cache_objects", "Objects in the view.", ["kind"])
CACHE_AGE = Gauge(
    f"{PREFIX}_cache_age_seconds", "How long a kind's watch has been down; 0 while up.", ["kind"]
)
RELISTS = Counter(f"{PREFIX}_lists", "Full reads of a kind, the first included.", ["kind"])

CLASS_SIZE = Gauge(f"{PREFIX}_class_size_bytes", "Size of all pools of a class.", ["class"])
CLASS_USED = Gauge(f"{PREFIX}_class_used_bytes", "Bytes of the volumes in them.", ["class"])
CLASS_IN_FLIGHT = Gauge(
    f"{PREFIX}_class_in_flight_bytes", "Bytes of the claims being provisioned in them.", ["class"]
)
CLASS_FREE = Gauge(f"{PREFIX}_class_free_bytes", "Bytes that are left in them.", ["class"])
CLASS_FULLEST = Gauge(
    f"{PREFIX}_class_fullest_pool_ratio", "How full the fullest of them is, 0 to 1.", ["class"]
)
POOL_FULLNESS = Gauge(
    f"{PREFIX}_pool_used_ratio", "How full the fullest pools of a class are.", ["class", "pool"]
)
STUCK_PODS = Gauge(f"{PREFIX}_stuck_pods", "Pods with volumes that are stuck.", ["cause"])
HOLDS = Gauge(f"{PREFIX}_holds", "Pods for which room is kept on a node.", ["kind"])
PLACEHOLDERS = Gauge(f"{PREFIX}_placeholders", "Placeholder pods that exist.", ["purpose"])
PLACEHOLDER_ERRORS = Counter(
    f"{PREFIX}_placeholder_errors", "Writes of a placeholder that failed.", ["reason"]
)
NEW_NODE_PODS = Counter(f"{PREFIX}_new_node_pods", "Pods for which a node came when asked for.")
LOST_NOMINATIONS = Counter(
    f"{PREFIX}_lost_nominations", "Times that another scheduler took room freed by preemption."
)
REBUILDS = Counter(f"{PREFIX}_rebuilds", "Unattended rebuilds by what happened.", ["outcome"])
OPEN_REBUILDS = Gauge(
    f"{PREFIX}_open_rebuilds", "Unattended rebuilds that are refused or under way.", ["state"]
)
REPLICA_PLACEMENTS = Counter(
    f"{PREFIX}_replica_placements", "Pods with replicated volumes that were placed.", ["beside"]
)
