"""Long-term growth, and when it takes a link to its limit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecaster.rgcn.past import median, quantiles

_WEEK = 7
_FEWEST_PAIRS = 6  # about two weeks


@dataclass(frozen=True, eq=False)
class Trend:
    """By link; NaN with too little history."""

    level: NDArray[np.float64]  # today's, on the busiest day of the week
    slope: NDArray[np.float64]  # a day
    rising: NDArray[np.bool_]  # three in four of the pairs of days agree that it is

    def days_until(self, limit: NDArray[np.float64]) -> NDArray[np.float64]:
        """0 if it is there already, and infinite if it is not rising."""
        never = np.full(len(limit), np.inf)
        days = np.divide(limit - self.level, self.slope, never, where=self.rising)
        return np.where(self.level >= limit, 0, days)


def fit_trend(daily: NDArray[np.float32]) -> Trend:
    """A line through `daily[day, link]`, which ends yesterday and spans whole weeks.

    This is the seasonal Theil-Sen estimator: the median slope between days that are whole weeks
    apart. Weekends do not bend it, and nor do a few days of rerouted traffic.
    """
    days, links = daily.shape
    lags = range(_WEEK, days, _WEEK)
    slopes = np.concatenate([(daily[lag:] - daily[:-lag]) / lag for lag in lags]).T
    low, slope = quantiles(slopes, [0.25, 0.5]).astype(np.float64)
    slope[np.isfinite(slopes).sum(1) < _FEWEST_PAIRS] = np.nan
    # Recent weeks only, so that a lasting step is not averaged away.
    today = (daily + np.arange(days, 0, -1)[:, None] * slope).astype(np.float32)[-3 * _WEEK :]
    by_weekday = median(today.reshape(-1, _WEEK, links).T)
    return Trend(np.fmax.reduce(by_weekday, 1).astype(np.float64), slope, (low > 0) & (slope > 0))
