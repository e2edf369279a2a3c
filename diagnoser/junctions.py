"""Loss before a node, or after it?

Where the routes over some incoming links are exactly those over some outgoing ones, adding the same
loss to one side and taking it from the other changes no route. Only the priors can choose, and
propagation, which moves one segment at a time, stays with whichever side it tried first. So each
such junction is weighed along that whole line.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from diagnoser.causes import Causes
from diagnoser.coverage import Coverage, Floats
from diagnoser.levels import state_densities

_ROOM = 0.012  # the least loss that is worth moving
# Along the line, from 0 where the incoming side has none to spare to 1 where the outgoing has none.
_LINE = np.linspace(-0.1, 1.1, 13)
_NOTABLE = 0.05  # a smaller change is within the error of this view
_BLUR = 0.25  # the losses are estimates already, with most of their noise taken out


@lru_cache(maxsize=8)
def junctions(coverage: Coverage) -> sparse.csr_array:
    """[junction, place]: 1 for a link that enters it, -1 for a link or responder that leaves it."""
    count, of_place = coverage.places, coverage.segments.of_place
    shared = (coverage.shares.T @ coverage.shares).tocoo()
    enters, leaves = coverage.ends
    turn = (enters[shared.row] == leaves[shared.col]) & (enters[shared.row] >= 0)
    first, then = shared.row[turn], shared.col[turn]
    # Two places of one segment balance each other, and say nothing about the rest.
    alike = of_place[first] == of_place[then]
    kept = ~np.isin(first, first[alike]) & ~np.isin(then, then[alike])
    sides = first[kept], count + then[kept]
    turns = sparse.coo_array((np.ones(kept.sum()), sides), (2 * count, 2 * count))
    total, label = connected_components(turns, directed=False)
    used = np.unique(sides)
    signs = sparse.csr_array(
        (1 - 2.0 * (used // count), (label[used], used % count)), (total, count)
    )
    balanced = abs(signs @ coverage.shares.T).sum(axis=1) < 1e-6
    return signs[np.flatnonzero(balanced & (np.diff(signs.indptr) > 2))]


def weigh(
    coverage: Coverage, causes: Causes, loss: Floats, variance: Floats, weights: Floats
) -> None:
    """Correct `causes`. The segments' `loss` has this `variance` if the others are held fixed."""
    signs, of_place = junctions(coverage), coverage.segments.of_place
    if not signs.shape[0]:
        return
    members = loss[:, of_place[signs.indices]]
    before, after = (
        np.minimum.reduceat(np.where(signs.data == side, members, np.inf), signs.indptr[:-1], 1)
        for side in (1, -1)
    )
    rounds, which = np.nonzero(before + after > _ROOM)
    if not len(rounds):
        return
    room, spare = (before + after)[rounds, which], before[rounds, which]

    # From here on arrays are [entry, point], or [case, point] for one junction in one round.
    cases = signs[which]
    starts, case = cases.indptr[:-1], np.repeat(np.arange(len(which)), np.diff(cases.indptr))
    row, place, segment = rounds[case], cases.indices.astype(np.int64), of_place[cases.indices]
    shift = room[:, None] * _LINE - spare[:, None]
    trial = loss[row, segment, None] + cases.data[:, None] * shift[case]
    blur = (_BLUR * variance[row, segment] + (0.05 * room[case]) ** 2)[:, None]
    states = state_densities(trial, blur, weights)
    healthy, lossy = causes.by_place(row, place, states)

    # The links that leave the junction share one node, so it is summed over once.
    shares_node = (cases.data < 0) & (place < len(coverage.links))
    node_odds, odds = causes.node_odds_without(row, place, shares_node, starts)
    alone = healthy + odds[:, None] * lossy
    gain = np.where(shares_node[:, None], (1 + odds[:, None]) * lossy / alone, 1)
    by_node = node_odds[:, None] * np.multiply.reduceat(gain, starts)
    fit = np.add.reduceat(np.log(alone), starts) + np.log1p(by_node)
    chance = np.exp(fit - fit.max(1, keepdims=True))
    chance /= chance.sum(1, keepdims=True)

    spared = chance[case] * healthy / alone / (1 + by_node[case] * shares_node[:, None])
    at_place, in_segment = 1 - spared.sum(1), 1 - (spared * states[0] / healthy).sum(1)
    at_node = (chance * by_node / (1 + by_node)).sum(1)[case]

    # A segment lies between two junctions, and the one that changes it more has the last word.
    change = np.maximum.reduceat(np.abs(at_place - causes.lossy[row, place]), starts)[case]
    order = np.argsort(change, kind="stable")
    order = order[change[order] > _NOTABLE]
    found = at_place, in_segment, np.where(shares_node, at_node, np.nan)
    causes.overrule(row[order], place[order], *(values[order] for values in found))
