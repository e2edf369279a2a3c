"""When, and how likely, a forecast passes the congestion limit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecaster.forecast import Forecast
from netmodel.limits import CongestionSettings, sustained


class Crossing(NamedTuple):
    column: int
    first_at: int
    probability: float  # at the likeliest time, so a lower bound for the whole horizon
    peak_bps: float


def crossings(
    forecast: Forecast[str], thresholds: NDArray[np.float64], limits: CongestionSettings
) -> list[Crossing]:
    """The series whose upper quantile stays at or over its threshold for as long as counts."""
    lasting, upper = limits.lasting_bins(forecast.step), forecast.quantile(limits.quantile)
    over = sustained(upper, lasting) >= thresholds
    if not over.any():
        return []
    chance = sustained(forecast.chance_above(np.nan_to_num(thresholds)), lasting)
    return [
        Crossing(
            column,
            forecast.start + int(over[:, column].argmax()) * forecast.step,
            float(chance[:, column].max()),
            float(upper[:, column].max()),
        )
        for column in np.flatnonzero(over.any(0)).tolist()
    ]
