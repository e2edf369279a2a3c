"""Whether forecast errors have lastingly left their usual range.

Real traffic has bursts that last for hours and raise the p90 APE severalfold, so no fixed limit
suits two networks. Each sign below is held against its own past on this network instead.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forecaster.scores import Outcomes
from netmodel.settings import HOUR


class Sign(NamedTuple):
    """Its limit is the highest of three."""

    meaning: str
    least: float
    rise: float  # times its usual level
    spreads: float  # above that level, in distances from it to its 90th percentile


# A burst hits a few links in one direction, and so moves the p90 APE far more than the others.
SIGNS = {
    "p90_ape": Sign("errors are far larger than usual", 0.1, 1.5, 9),
    "median_error": Sign("most forecasts are further off than usual", 0.05, 2.2, 3.75),
    "under_and_over": Sign("some links are forecast far too low and others too high", 0.1, 2, 3.75),
    "behind_baseline": Sign("the baseline does much better", 1.5, 1.5, 4),
}
KEPT = 672  # readings that say what is usual: two weeks by default
_FEWEST = 48
_LASTING, _LASTING_READINGS = 5 * HOUR, (4, 10)
_CLEARED, _CALM_READINGS = 0.8, 4


class Finding(NamedTuple):
    level: float
    usual: float
    limit: float


def reading(outcomes: Outcomes) -> dict[str, float]:
    """The signs, over the outcomes of one scoring period."""
    own, baseline = (np.log1p(e.clip(-0.99, 99)) for e in (outcomes.error, outcomes.baseline_error))
    under, over = np.quantile(own, [0.1, 0.9]).tolist()
    # New forecasts follow a shift in level at once, so only the oldest show it for long.
    oldest = outcomes.error[outcomes.ahead >= 0.8 * outcomes.ahead.max()]
    return {
        "p90_ape": float(np.quantile(abs(oldest), 0.9)),
        "median_error": float(np.median(abs(own))),
        "under_and_over": max(0, min(-under, over)),
        "behind_baseline": float((abs(own).mean() + 0.01) / (abs(baseline).mean() + 0.01)),
    }


def findings(
    readings: Sequence[Mapping[str, float]], period: int, validation: float | None, drifting: bool
) -> dict[str, Finding]:
    """The signs that have stayed past their limits, or once `drifting` are still near them.

    Readings are `period` seconds apart. `validation` is the serving model's own p90 APE on the
    data that it was judged on.
    """
    if len(readings) < _FEWEST:
        return {}
    found, lasting = {}, int(np.clip(_LASTING // period, *_LASTING_READINGS))
    for name, sign in SIGNS.items():
        values = np.array([reading[name] for reading in readings])
        held = sliding_window_view(values, lasting).min(1)
        usual, high = np.quantile(held[:-lasting], [0.5, 0.9]).tolist()
        expected = max(usual, validation or 0) if name == "p90_ape" else usual
        limit = max(sign.least, sign.rise * expected, usual + sign.spreads * (high - usual))
        level = float(values[-_CALM_READINGS:].mean() if drifting else held[-1])
        if level > limit * (_CLEARED if drifting else 1):
            found[name] = Finding(level, usual, limit)
    return found
