"""What a verdict allows for bursts, beyond the quantile of a single step."""

import numpy as np
from scipy.special import ndtri

from forecaster.forecast import Forecast
from forecaster.inference.arrays import Values
from forecaster.rgcn.past import median
from netmodel.limits import sustained
from netmodel.series import Series
from netmodel.settings import DAY, HOUR, MINUTE

_RECENT, _AHEAD, _LASTING = 2 * HOUR, 3 * HOUR, 15 * MINUTE
_CHANCES = 3  # that a window gives a link to burst
_ROOM = np.float32(1.4)  # of the median, at most: room for any burst would refuse calm drains


def with_room_for_bursts(forecast: Forecast[str], level: float) -> Values:
    """[bin, column]: the quantile, raised by as much as its tail is heavier than a normal one."""
    middle, upper = forecast.quantile(0.5), forecast.quantile(level)
    if level <= 0.5:
        return upper
    further = level ** (1 / _CHANCES)
    normal = middle + np.float32(ndtri(further) / ndtri(level)) * (upper - middle)
    raised = np.minimum(upper + forecast.quantile(further) - normal, _ROOM * middle)
    return np.asarray(np.maximum(upper, raised))


def recurring(loads: Series[str]) -> Values:
    """[bin of the next hours, column]: the loads if each one's largest recent surge came back.

    A surge is measured from the usual load at its time of day, so a daily peak is none. NaN where
    there is no earlier day to tell.
    """
    values, day = loads.values, DAY // loads.step
    recent, ahead, lasting = (-(-span // loads.step) for span in (_RECENT, _AHEAD, _LASTING))
    days = np.arange(1, min(7, (len(values) - recent) // day) + 1)
    if not len(days) or ahead > day:
        return np.full((0, len(loads.keys)), np.nan, np.float32)
    rows = len(values) + np.arange(-recent, ahead)[:, None] - day * days
    usual = median(values[rows].swapaxes(1, 2))
    surge, peak = (
        np.fmax.reduce(sustained(lately, lasting))
        for lately in (values[-recent:] - usual[:recent], values[-recent:])
    )
    return np.asarray(np.minimum(usual[recent:] + surge, peak), np.float32)
