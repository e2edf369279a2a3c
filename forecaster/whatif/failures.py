"""What one more failure would do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecaster.inference.arrays import Floats
from forecaster.inference.router import columns_of
from forecaster.inference.survey import Survey
from forecaster.pipeline import Outlook
from forecaster.rgcn.past import quantiles
from forecaster.whatif.answer import FurtherFailure
from forecaster.whatif.effects import rounded
from forecaster.whatif.traffic import demands_behind
from forecaster.whatif.trial import Trial
from netmodel.failures import Failure, single_failures, sweep
from netmodel.hops import working_capacity
from netmodel.topology import Topology

_SWEEP_BUDGET, _FEWEST_TRIED = 8_000_000, 48  # the first is failures times nodes squared
_BUSY = 0.95  # the quantile of a link's history that capacity is planned for


@dataclass(frozen=True)
class LinkRisk:
    """`failure` is the circuit or SRLG that fills the link most; None if none adds to it."""

    link: str
    capacity_bps: float | None
    busy_bps: float
    failure: str | None
    failure_bps: float
    failure_utilization: float | None


def worst_failures(outlook: Outlook) -> list[LinkRisk]:
    """For each measured core link in service, from its 95th percentile on today's topology."""
    survey = outlook.scenarios.survey
    topology = survey.paths.likeliest(survey.current)
    failures, history = single_failures(topology), survey.on(survey.current).loads.values
    if not failures or not len(history):
        return []
    busy = quantiles(history.T, [_BUSY])[0].astype(np.float64)
    result = sweep(
        topology, survey.demands.pairs, demands_behind(survey, survey.current, busy), failures
    )
    loads, capacity = _by_link(survey, topology, busy), working_capacity(topology)
    # In bit/s of the whole link, so that the worst can be found with no capacity known.
    level = np.nan_to_num(result.utilization(loads, np.ones(len(loads))))
    risks = []
    for index, link in enumerate(topology.links):
        if link.is_core and link.up and np.isfinite(loads[index]):
            worst = int(level[:, index].argmax())
            matters = level[worst, index] > 1.0001 * loads[index]
            risks.append(
                LinkRisk(
                    link.name,
                    rounded(capacity[index]),
                    float(loads[index]),
                    failures[worst].name if matters else None,
                    float(loads[index] + matters * result.change[worst, index]),
                    rounded(max(level[worst, index], loads[index]) / capacity[index]),
                )
            )
    return risks


def worst_further_failure(trial: Trial) -> FurtherFailure | None:
    """At the window's worst moment: the one that loses most traffic, or else fills a link most."""
    (phase, row), survey = trial.worst(), trial.situation.survey
    topology = survey.paths.likeliest(phase.after.topology)
    if not (failures := single_failures(topology)):
        return None
    upper = phase.after.loads[row].astype(np.float64)
    demands = trial.traffic.demands(phase.after.topology, upper)
    loads, capacity = _by_link(survey, topology, upper), working_capacity(topology)
    possible, failures = len(failures), _heaviest(topology, failures, loads)
    result = sweep(topology, trial.traffic.pairs, demands, failures)
    full = np.nan_to_num(result.utilization(loads, capacity))
    full[(result.change <= 1) & (result.kept > 1 - 1e-9)] = 0  # not this failure's doing
    dropped = np.nan_to_num(np.maximum(full - 1, 0) * capacity * result.kept).max(1)
    worst = np.lexsort((full.max(1), (result.cut_off + dropped).round()))[-1]
    link = int(full[worst].argmax())
    loaded = full[worst, link] > 0
    return FurtherFailure(
        failure=failures[worst].name,
        link=topology.links[link].name if loaded else None,
        peak_utilization=rounded(full[worst, link]) if loaded else None,
        cut_off_bps=round(result.cut_off[worst]),
        tried=len(failures),
        possible=possible,
    )


def _heaviest(topology: Topology, failures: list[Failure], loads: Floats) -> list[Failure]:
    """All, in a small network. In a large one, those of the links that carry most."""
    count = max(_FEWEST_TRIED, _SWEEP_BUDGET // len(topology.nodes) ** 2)
    return sorted(failures, key=lambda failure: -np.nansum(loads[list(failure.links)]))[:count]


def _by_link(survey: Survey, topology: Topology, loads: Floats) -> Floats:
    return np.asarray(columns_of(topology, survey.keys).from_links @ loads)
