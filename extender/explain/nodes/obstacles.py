"""What the scheduler's own filters hold against a node, and how to word it."""

import heapq
from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple

from extender.explain.findings import Diagnosis, Finding, Notes, Status
from extender.explain.words import SHOWN, count, some
from extender.objects.pod import Pod

_NAMED = 3  # so many different obstacles still fit in a summary


class Obstacle(NamedTuple):
    """One reason to keep a pod off some nodes. Its texts go on from a node's name."""

    cause: Diagnosis
    nodes: Set[str]
    text: str  # true of each of the nodes
    advice: Callable[[str], Notes]  # figures and steps for one node
    text_at: Callable[[str], str] | None = None  # says more about one node
    is_intended: bool = False  # the pod is meant to stay off these nodes
    status: Status = Status.STUCK
    rival_at: Callable[[str], Pod] | None = None  # the pod that would have to leave a node

    def at(self, node: str) -> str:
        return self.text_at(node) if self.text_at else self.text

    def among(self, nodes: Set[str]) -> str:
        return self.at(min(nodes)) if len(nodes) == 1 else self.text


def within(obstacles: Iterable[Obstacle], nodes: Set[str]) -> list[Obstacle]:
    return [
        obstacle if obstacle.nodes <= nodes else obstacle._replace(nodes=obstacle.nodes & nodes)
        for obstacle in obstacles
        if not obstacle.nodes.isdisjoint(nodes)
    ]


def without(nodes: Set[str], obstacles: Iterable[Obstacle]) -> set[str]:
    return set(nodes).difference(*(obstacle.nodes for obstacle in obstacles))


def easiest_node(nodes: Set[str], obstacles: Sequence[Obstacle]) -> str:
    """The node to give advice on: one that the pod is meant to use, with few obstacles."""
    usable = without(nodes, (o for o in obstacles if o.is_intended)) or nodes
    once: set[str] = set()
    twice: set[str] = set()
    for obstacle in obstacles:
        twice |= once & obstacle.nodes
        once |= obstacle.nodes
    return min(usable - twice or usable)


def blocked(
    subject: str, nodes: Set[str], obstacles: Sequence[Obstacle], is_all: bool = False
) -> Finding:
    """Each of the nodes that `subject` allows has one of the obstacles."""
    easiest = easiest_node(nodes, obstacles)
    there = [obstacle for obstacle in obstacles if easiest in obstacle.nodes]
    shared = [obstacle for obstacle in there if len(obstacle.nodes) == len(nodes)]
    faults = " and ".join(obstacle.among(nodes) for obstacle in shared)
    if not faults:
        is_few = len(obstacles) <= _NAMED
        faults = (
            " or ".join(obstacle.text for obstacle in obstacles) if is_few else "has an obstacle"
        )
    if is_all:
        each = easiest if len(nodes) == 1 else "each"
        summary = f"{subject} every node, but {each} {faults}"
    elif len(nodes) == 1:
        summary = f"{subject} only {easiest}, which {faults}"
    else:
        summary = f"{subject} nodes {some(nodes)}, but each {faults}"

    def notes() -> Notes:
        if len(obstacles) > len(shared):
            yield from overview(obstacles)
        for obstacle in there:
            yield from obstacle.advice(easiest)

    lasting = [obstacle for obstacle in (*shared, *there) if obstacle.status is Status.STUCK]
    first = (lasting or there)[0]
    return Finding(first.cause, summary, notes(), first.status)


def overview(obstacles: Sequence[Obstacle]) -> Notes:
    """The commonest obstacles, each with its nodes."""
    for obstacle in heapq.nlargest(SHOWN, obstacles, key=lambda obstacle: len(obstacle.nodes)):
        each = "" if len(obstacle.nodes) == 1 else "each of "
        yield f"{each}{some(obstacle.nodes)} {obstacle.among(obstacle.nodes)}"
    if len(obstacles) > SHOWN:
        yield f"and {count(len(obstacles) - SHOWN, 'other obstacle')}"
