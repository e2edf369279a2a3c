"""Whether forecast errors have lastingly left their usual range.

Real traffic has bursts that last for hours and raise the p90 APE severalfold, so no fixed limit
suits two networks. Each sign below is held against its own past on this network instead.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from forecaster.scores import Outcomes


class Sign(NamedTuple):
    meaning: str
    least: float  # below this it is never drift, however calm the network usually is
    spreads: float  # how many times the distance from its usual to its high level it must pass


SIGNS = {
    "p90_ape": Sign("errors are far larger than usual", 0.15, 3),
    "both_ways": Sign("some links are forecast far too high and others far too low", 0.1, 2.5),
    "one_way": Sign("most forecasts are off in the same direction", 0.05, 2.5),
    "behind_baseline": Sign("the baseline does much better", 1.3, 2.5),
}
LASTING = 8  # readings: four hours by default
_FEWEST = 4 * LASTING  # readings before anything is known of what is usual
_LEAST_RISE = 1.6
_CLEARED = 0.8


class Finding(NamedTuple):
    sign: str
    level: float
    usual: float
    limit: float


def reading(outcomes: Outcomes) -> dict[str, float]:
    """The signs, over the outcomes of one scoring period."""
    own, baseline = (np.log1p(e.clip(-0.99, 99)) for e in (outcomes.error, outcomes.baseline_error))
    lowest, low, high, highest = np.quantile(own, [0.1, 0.25, 0.75, 0.9]).tolist()
    return {
        "p90_ape": float(np.quantile(abs(outcomes.error), 0.9)),
        "both_ways": max(0, min(-lowest, highest)),
        "one_way": max(0, low, -high),
        "behind_baseline": float((abs(own).mean() + 0.01) / (abs(baseline).mean() + 0.01)),
    }


def findings(
    readings: Sequence[Mapping[str, float]], validation: float | None, drifting: bool
) -> list[Finding]:
    """The signs that are past their limits. Once `drifting`, those that are still near them.

    `validation` is the serving model's p90 APE on the data that it was judged on.
    """
    if len(readings) < _FEWEST + LASTING:
        return []
    found = []
    for name, sign in SIGNS.items():
        values = np.array([reading[name] for reading in readings])
        levels = np.convolve(values, np.full(LASTING, 1 / LASTING), "valid")
        usual, high = np.quantile(levels[:-LASTING], [0.5, 0.9]).tolist()
        limit = max(sign.least, _LEAST_RISE * usual, usual + sign.spreads * (high - usual))
        if name == "p90_ape" and validation:
            limit = max(limit, _LEAST_RISE * validation)
        if levels[-1] > limit * (_CLEARED if drifting else 1):
            found.append(Finding(name, float(levels[-1]), usual, limit))
    return found
