"""How to go back to a rebuilt replica's old data, and how to delete it."""

from extender.explain.findings import Step
from extender.explain.words import HAND_BACK, RETAIN, deletion_by_name
from extender.rebuild.marks import Mark


def way_back(mark: Mark) -> list[Step]:
    """A volume that names its claim, but no UID, goes to the next claim of that name."""
    kept = [old for old in mark.claims if old.volume]
    return [
        Step(f"Bring node {mark.node} back, and open it:", ("uncordon", f"node/{mark.node}")),
        Step(
            "Reserve the old volumes for the next claims of their names:",
            ("patch", *(f"pv/{old.volume}" for old in kept), "-p", HAND_BACK),
        ),
        Step(
            "Delete the new claims:",
            deletion_by_name(mark.namespace, "pvc", *(old.name for old in mark.claims)),
            warning=f"The new volumes go with them, unless you first patch each with {RETAIN}.",
        ),
        Step("Delete the pod:", deletion_by_name(mark.namespace, "pod", mark.pod)),
    ]


def cleaning_up(mark: Mark) -> list[Step]:
    volumes = [f"pv/{old.volume}" for old in mark.claims if old.volume]
    forget = Step(
        "Delete the volume objects. This frees no space on the disks:", ("delete", *volumes)
    )
    if not all(old.policy == "Delete" for old in mark.claims if old.volume):
        return [forget]
    patch = '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'
    erase = Step(
        f"If {mark.node} and its driver still run, have the driver erase them:",
        ("patch", *volumes, "-p", patch),
        warning="That deletes the old data for good.",
    )
    return [erase, Step(f"If {mark.node} is gone, delete the volume objects:", forget.kubectl)]
