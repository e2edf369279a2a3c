"""Online recalibration of quantiles by lead time.

Each quantile's distance from the median is stretched by a factor that rises while too many actuals
pass it and falls while too few do, in the manner of adaptive conformal inference.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forecaster.forecast import LEVELS, Forecast
from forecaster.scores import LEADS, Outcomes, lead_classes
from netmodel.settings import DAY

_MEDIAN = LEVELS.index(0.5)
_MEMORY = 2 * DAY  # long enough that one afternoon's burst moves little
_MOST = np.log(3)


def neutral() -> NDArray[np.float64]:
    """[level, lead class]: the logs of the factors."""
    return np.zeros((len(LEVELS), len(LEADS) + 1))


def updated(
    stretch: ArrayLike, new: Outcomes, series: int, horizon: int, step: int, spacing: int
) -> NDArray[np.float64]:
    """After outcomes not seen before, from forecasts of `horizon` bins made `spacing` s apart."""
    logs = np.array(stretch, np.float64)
    classes = logs.shape[1]
    bins = np.bincount(lead_classes(horizon, step), minlength=classes)
    points = np.bincount(new.lead, minlength=classes)
    for index, level in enumerate(LEVELS):
        if index == _MEDIAN:
            continue
        outside = new.above > index if level > 0.5 else new.above <= index
        surplus = np.bincount(new.lead, outside, classes) / min(level, 1 - level) - points
        logs[index] += surplus / np.maximum(bins * series, 1) * min(spacing / _MEMORY, 0.25)
    return logs.clip(-_MOST, _MOST)


def apply(forecast: Forecast[str], stretch: ArrayLike) -> Forecast[str]:
    factors = np.exp(np.asarray(stretch, np.float32))
    factors = factors[:, lead_classes(len(forecast.point), forecast.step), None]
    median = forecast.quantiles[_MEDIAN]
    stretched = np.maximum(median + factors * (forecast.quantiles - median), 0)
    return replace(forecast, quantiles=np.maximum.accumulate(stretched))
