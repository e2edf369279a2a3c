"""Long-term growth, and when it takes a link to its limit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecaster.rgcn.past import median

_WEEK = 7
_FEWEST_PAIRS = 7  # two weeks
_SIGNIFICANT = 2.6  # standard deviations: about one steady link in 200 passes by chance


@dataclass(frozen=True, eq=False)
class Trend:
    """By link; NaN with too little history."""

    level: NDArray[np.float64]  # today's, on the busiest day of the week
    slope: NDArray[np.float64]  # a day
    rising: NDArray[np.bool_]  # by the seasonal Kendall test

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
    slope = median(slopes).astype(np.float64)
    slope[np.isfinite(slopes).sum(1) < _FEWEST_PAIRS] = np.nan
    weeks = np.isfinite(daily).reshape(-1, _WEEK, links).sum(0)
    variance = (weeks * (weeks - 1) * (2 * weeks + 5) / 18).sum(0)
    rising = (np.nansum(np.sign(slopes), 1) > _SIGNIFICANT * np.sqrt(variance)) & (slope > 0)
    # Recent weeks only, so that a lasting step is not averaged away.
    today = (daily + np.arange(days, 0, -1)[:, None] * slope).astype(np.float32)[-3 * _WEEK :]
    by_weekday = median(today.reshape(-1, _WEEK, links).T)
    return Trend(np.fmax.reduce(by_weekday, 1).astype(np.float64), slope, rising)
