"""Planned changes to a network."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Change:
    """What is taken out of service, and the metrics and capacities that change, by name."""

    links: tuple[str, ...] = ()
    circuits: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    srlgs: tuple[str, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)
    capacities: Mapping[str, float] = field(default_factory=dict)
    one_way: bool = False


@dataclass(frozen=True)
class Booking:
    """A change that holds from `start` until `end`, in epoch seconds."""

    id: str
    start: float
    end: float
    change: Change
