"""A forecast with nothing to train: a daily profile, and a departure from it that fades."""

import numpy as np
from scipy.special import ndtri

from forecaster.forecast import LEVELS
from forecaster.rgcn.past import Floats, Past, fill, mean, median, quantiles
from netmodel.settings import DAY, HOUR


def baseline(past: Past, steps: int) -> Floats:
    """[level, step, series] in logs."""
    day, end = past.slots_in(DAY), len(past.slots)
    level = fill(median(past.slots[-7 * day :].T), mean(past.slots, 0))
    usual = fill(median(past.days_before(end + np.arange(day), range(1, 8))), level)
    usual = mean(np.stack([np.roll(usual, shift, 0) for shift in (-1, 0, 1)]), 0)
    rows = np.arange(-min(end, 2 * day) * past.width, 0)
    departure = past.bins_at(rows + len(past.logs)) - usual[rows // past.width % day]
    now = fill(median(departure[-3:].T), 0)
    lead = np.arange(steps)
    hours = ((lead + 1) * past.step / HOUR).astype(np.float32)[:, None]
    centre = usual[lead // past.width % day] + now / (1 + hours / 2)
    spread = fill(quantiles(departure.T, LEVELS), 0)
    least = (0.1 * ndtri(LEVELS)).astype(np.float32)[:, None]
    spread = (spread - spread[1]) * 1.2 + least
    return np.asarray(centre + spread[:, None] * (1 - 0.5 / (1 + hours)))
