"""Links kept current by the state and speed that their ports report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

from graphstore.identity import Identity
from graphstore.inventory import Port, PortState
from netmodel.topology import Link, Topology


def current(identity: Identity, stated_at: Mapping[str, float]) -> Topology:
    """`stated_at` is when a topology record last changed each link's `up`: the later word wins."""
    links = []
    for link in identity.topology.links:
        far = identity.opposite(link) if link.is_core else None
        places = [identity.place_of_link.get(k.name) for k in (link, far) if k]
        ends = [place for place in places if place]
        said = [
            state.up
            for place in ends
            if (state := _latest(identity, place))
            and state.up_changed_at >= stated_at.get(link.name, -inf)
        ]
        up = all(said) if said else link.up
        capacity = next(filter(None, (_capacity(identity, link, place) for place in ends)), None)
        if (up, capacity or link.capacity_bps) != (link.up, link.capacity_bps):
            link = replace(link, up=up, capacity_bps=capacity or link.capacity_bps)
        links.append(link)
    return Topology(tuple(links), identity.topology.nodes)


def is_down(identity: Identity, place: Port) -> bool:
    state = _latest(identity, place)
    return state is not None and not state.up


def speed(identity: Identity, place: Port) -> float | None:
    """A bundle's own figure can count members that are down, so theirs are added instead."""
    working = [p for p in identity.members.get(place, ()) if not is_down(identity, p)]
    speeds = [_own_speed(identity.states[member]) for member in working]
    if speeds and all(speeds):
        return sum(filter(None, speeds))
    return _own_speed(identity.states.get(place, ()))


def _own_speed(states: Sequence[PortState]) -> float | None:
    known = sorted((state.speed_is_narrow, state.speed) for state in states if state.speed)
    return known[0][1] if known else None


def _latest(identity: Identity, place: Port) -> PortState | None:
    states = [state for state in identity.states.get(place, ()) if state.up is not None]
    return max(states, key=lambda state: state.up_changed_at, default=None)


def _capacity(identity: Identity, link: Link, place: Port) -> float | None:
    """A stated capacity that the port has never had is the operator's override, and stays."""
    had = {speed for state in identity.states.get(place, ()) for speed in state.speeds}
    members = identity.members.get(place, ())
    had.add(sum(_own_speed(identity.states[member]) or 0 for member in members))
    return speed(identity, place) if not link.capacity_bps or link.capacity_bps in had else None
