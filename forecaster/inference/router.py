"""Routing in the terms of a history: its pairs, and the columns of its loads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from netmodel.hops import hops_of, working_capacity
from netmodel.routing import route
from netmodel.topology import Pair, Topology


@dataclass(frozen=True, eq=False)
class Columns:
    """What a topology says of each column of the loads."""

    link: NDArray[np.int64]  # -1 where it names none
    capacity: NDArray[np.float64]
    down: NDArray[np.bool_]
    routed: NDArray[np.bool_]  # a core link in service
    from_links: sparse.csr_array  # [link, column], for core links


@lru_cache(maxsize=128)
def columns_of(topology: Topology, keys: tuple[str, ...]) -> Columns:
    named = topology.link_of_series
    link = np.array([topology.link_index[named[k].name] if k in named else -1 for k in keys], int)
    # Each array gains a last entry, which is the one that -1 picks.
    core = np.append(topology.dst >= 0, False)[link]
    routed = np.append(hops_of(topology).onto.sum(0) > 0, False)[link]
    down = np.where(core, ~routed, ~np.append(topology.up, True)[link])
    where = np.flatnonzero(core)
    shape = len(topology.links), len(keys)
    from_links = sparse.csr_array((np.ones(len(where)), (link[where], where)), shape)
    capacity = np.append(working_capacity(topology), np.nan)[link]
    return Columns(link, capacity, down, routed, from_links)


@lru_cache(maxsize=128)
def shares_of(
    topology: Topology, pairs: tuple[Pair, ...], keys: tuple[str, ...]
) -> sparse.csr_array:
    """[pair, column]."""
    return route(topology, pairs) @ columns_of(topology, keys).from_links
