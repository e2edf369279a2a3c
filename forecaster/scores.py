"""How far forecasts were from what happened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forecaster.forecast import LEVELS
from netmodel.series import Series

# Upper ends of the lead-time classes, in seconds. The last class takes the rest.
LEADS = (1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)


def lead_classes(bins: int, step: int) -> NDArray[np.int64]:
    """The class of each bin of a forecast, by the time to that bin's end."""
    return np.searchsorted(LEADS, step * np.arange(1, bins + 1))


@dataclass(frozen=True)
class Scores:
    """Fractions. `coverage` is the share of actuals at or below the 0.9 quantile."""

    points: int
    p90_ape: float
    p90_under: float
    p90_over: float
    under_share: float
    coverage: float | None = None


def score(errors: NDArray[np.floating], covered: NDArray[np.bool_] | None = None) -> Scores | None:
    """From signed relative errors; None if there are none."""
    if not errors.size:
        return None
    parts = abs(errors), -errors[errors < 0], errors[errors > 0]
    ape, under, over = (_p90(part) for part in parts)
    coverage = None if covered is None else float(covered.mean())
    return Scores(errors.size, ape, under, over, parts[1].size / errors.size, coverage)


def _p90(values: NDArray[np.floating]) -> float:
    rank = int(np.ceil(0.9 * values.size)) - 1
    return float(np.partition(values, rank)[rank]) if values.size else 0.0


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Forecast points whose actuals are known, as parallel arrays."""

    time: NDArray[np.int64]  # the start of the bin that was forecast
    ahead: NDArray[np.int32]  # seconds from the forecast's start to that bin's end
    error: NDArray[np.float32]  # (forecast - actual) / actual
    baseline_error: NDArray[np.float32]
    above: NDArray[np.int8]  # how many of the quantiles the actual was above

    @classmethod
    def of(
        cls,
        start: int,
        layers: NDArray[np.float32],
        loads: Series[str],
        floor: float,
    ) -> Outcomes:
        """`layers[layer, bin, series]` holds the point, the baseline's and then the quantiles.

        It begins at `start`, and `loads` covers some of its bins. A gap, or a load under `floor`,
        is not scored.
        """
        actual, step, skipped = loads.values, loads.step, (loads.start - start) // loads.step
        layers = layers[:, skipped : skipped + len(actual)]
        scored = (actual >= floor) & np.isfinite(layers[0]) & np.isfinite(layers[1])
        bins, found, forecast = np.nonzero(scored)[0] + skipped, actual[scored], layers[:, scored]
        error, baseline_error = forecast[:2] / found - 1
        ahead = ((bins + 1) * step).astype(np.int32)
        above = (found > forecast[2:]).sum(0, np.int8)
        return cls(start + bins * step, ahead, error, baseline_error, above)

    @classmethod
    def join(cls, parts: Sequence[Outcomes]) -> Outcomes:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @cached_property
    def lead(self) -> NDArray[np.int64]:
        """The lead-time class."""
        return np.searchsorted(LEADS, self.ahead)

    def where(self, chosen: NDArray[np.bool_]) -> Outcomes:
        return Outcomes(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def scores(self) -> Scores | None:
        return score(self.error, self.above <= LEVELS.index(0.9))

    def baseline_scores(self) -> Scores | None:
        return score(self.baseline_error)
