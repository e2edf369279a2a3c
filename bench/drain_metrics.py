"""Loads through unseen drains, with the metrics hidden: `python -m bench.drain_metrics`.

The routing is learnt from two weeks of Abilene's counters and noisy flows. Each circuit that was
not drained in them is then taken out for the next week, whose true demands are given.
"""

import sys
from dataclasses import replace

import numpy as np

from bench import datasets
from bench.gic_scenarios import markdown
from forecaster import pipeline
from forecaster.inference.survey import Survey
from forecaster.scores import score
from netmodel.change import Change
from netmodel.failures import isolated, single_failures
from netmodel.routing import route
from netmodel.settings import DAY, HOUR
from netmodel.timeline import Timeline
from netmodel.topology import Topology

_STARTS = "2004-05-01", "2004-05-15", "2004-06-05"
_DRAWS = 4
_EXACT = 1e-3


def drained_history(demands, network, drains, rng):
    """With each of `drains` in force for two hours, and no metric in the topology."""
    history = datasets.observed(demands, network, rng.integers(2**31))
    bare = Topology.of(replace(link, metric=None) for link in network.links)
    times, states = [0], [bare]
    for number, change in enumerate(drains):
        start = demands.start + (30 + 53 * number) * HOUR
        during = demands.between(start, start + 2 * HOUR).values
        loads = during @ route(change.apply(network), demands.keys)
        history.loads.between(start, start + 2 * HOUR).values[:] = loads
        times += [start, start + 2 * HOUR]
        states += [change.apply(bare), bare]
    return replace(history, timeline=Timeline(tuple(times), tuple(states)))


def errors(start, seen_count, seed):
    """By method: the signed errors on all links, and on those whose load moves by a fifth."""
    network, demands = datasets.topology("abilene"), datasets.true_demands("abilene", start, 21)
    rng, cut = np.random.default_rng(seed), demands.start + 14 * DAY
    drains = [Change(links=(failure.name,)) for failure in single_failures(network)]
    drains = [drain for drain in drains if not isolated(network, drain.apply(network))]
    rng.shuffle(drains)
    history = drained_history(demands.between(0, cut), network, drains[:seen_count], rng)
    survey = Survey(history, pipeline.learn(history, seed))
    future = demands.between(cut, demands.end).values[::12].astype(np.float64)
    usual = future @ route(network, demands.keys)
    for drain in drains[seen_count:]:
        actual, bare = (
            future @ route(drain.apply(network), demands.keys),
            drain.apply(survey.current),
        )
        scored = actual >= 1e6
        moved = abs(actual - usual)[scored] > 0.2 * usual[scored]
        for method, topology in (("learnt", survey.paths.likeliest(bare)), ("hop count", bare)):
            error = (future @ route(topology, demands.keys))[scored] / actual[scored] - 1
            yield (method, "all"), error
            yield (method, "moved"), error[moved]


def main():
    rows = []
    for seen_count in (6, 0):
        found = {}
        for start in _STARTS:
            print(f"{start}, {seen_count} drains seen", file=sys.stderr, flush=True)
            for seed in range(_DRAWS if seen_count else 1):
                for key, error in errors(start, seen_count, seed):
                    found.setdefault(key, []).append(error)
        for key, parts in found.items():
            error = np.concatenate(parts)
            exact = abs(error) < _EXACT
            # An exact point is neither over nor under, so it is scored both ways.
            sides = (np.quantile(abs(error[exact | (sign * error > 0)]), 0.9) for sign in (-1, 1))
            wrong = score(error[~exact])
            shares = exact.mean(), score(error).p90_ape, *sides, wrong.p90_under, wrong.p90_over
            rows.append((seen_count, *key, *(f"{share:.1%}" for share in shares)))
    header = "Drains in training", "Routing", "Links", "Exact", "p90 APE", "p90 under", "p90 over"
    print(markdown((*header, "p90 under, inexact only", "p90 over, inexact only"), rows))


if __name__ == "__main__":
    main()
