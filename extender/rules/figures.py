"""The figures behind a refusal of one node. A reason leaves them out, and `explain` words them."""

from collections.abc import Sequence
from typing import NamedTuple


class SlotFigures(NamedTuple):
    driver: str
    used: int
    limit: int
    needed: int


class CapacityFigures(NamedTuple):
    """Of the node's pool with most room, in bytes. `reported` less `in_flight` is left."""

    reported: int  # for a budget, what the volumes that exist leave of it
    largest_volume: int
    in_flight: int  # promised, but not reflected in `reported`
    in_flight_claims: list[str]
    needed: int  # as the driver rounds it
    claims: Sequence[str] = ()  # names of the pod's claims that `needed` adds up
    in_doubt: int = 0  # so much of `in_flight` the report may have counted already
    is_budget: bool = False


Figures = SlotFigures | CapacityFigures
