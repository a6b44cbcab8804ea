"""A claim that is being provisioned ties the pod to the node that was selected for it."""

from collections.abc import Set

from extender.rules import reasons
from extender.rules.model import PodVolumes, Refusal, Refusals


def check_selected_node(volumes: PodVolumes, nodes: Set[str]) -> Refusals:
    for claim, _ in volumes.delayed:
        if claim.selected_node is not None:
            yield Refusal(reasons.other_node_selected(claim), nodes - {claim.selected_node})
