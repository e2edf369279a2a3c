"""Where demands times routing do not give the counters, as under traffic engineering."""

from __future__ import annotations

import numpy as np

from forecaster.inference.arrays import Flags, Floats, Indices, spread
from forecaster.inference.observed import Epoch
from forecaster.inference.router import columns_of, shares_of
from forecaster.inference.survey import Survey
from forecaster.rgcn.past import median
from netmodel.settings import DAY, HOUR

_RATIO = 1.25  # between a counter and what explains it, beyond which they disagree
_MATERIAL = 0.03  # of a link's capacity: a smaller difference decides no verdict


def unexplained(survey: Survey) -> Flags:
    """By column: over the last two days of the usual routing, or in the last hour."""
    step, demands, main = survey.history.loads.step, survey.demands, survey.epochs[0]
    rows = main.rows[demands.covered[main.rows]]
    rows = rows if len(rows) else main.rows
    counted, expected, _, margin = _compared(survey, main, spread(rows[-2 * DAY // step :], 48))
    wrong = (counted > _RATIO * expected + margin) | (expected > _RATIO * counted + margin)

    latest = max(survey.epochs, key=lambda epoch: epoch.rows.max(initial=-1))
    rows = latest.rows[demands.covered[latest.rows]][-max(3, HOUR // step) :]
    if len(rows) >= 3:
        # Of the demands that no flow shows only the mean is known, so they get room to swing.
        counted, expected, hidden, margin = _compared(survey, latest, spread(rows, 12))
        wrong |= counted > _RATIO * (expected + 2 * hidden) + margin
        wrong |= expected - hidden > _RATIO * counted + margin
    return np.asarray(wrong & columns_of(survey.current, survey.keys).core)


def _compared(survey: Survey, epoch: Epoch, rows: Indices) -> tuple[Floats, Floats, Floats, Floats]:
    """By column: the typical counter, the load expected, its hidden part, and the margin."""
    shares = shares_of(epoch.topology, survey.demands.pairs, survey.keys)
    if not len(rows):
        nothing = np.zeros(len(survey.keys))
        return nothing, nothing, nothing, nothing
    loads = survey.unsaturated[rows]
    expected = np.where(np.isnan(loads), loads, survey.demands.expected(rows, shares))
    counted, routed = (median(values.T).astype(np.float64) for values in (loads, expected))
    capacity = columns_of(epoch.topology, survey.keys).capacity
    margin = _MATERIAL * np.where(np.isfinite(capacity), capacity, 2 * counted)
    return counted, routed, survey.demands.hidden @ shares, margin
