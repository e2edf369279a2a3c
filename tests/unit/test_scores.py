import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import ndtri

from forecaster import calibration
from forecaster.forecast import LEVELS, Forecast
from forecaster.scores import Outcomes, score
from forecaster.warnings import crossings
from netmodel.limits import CongestionSettings
from netmodel.series import Series

STEP = 300


def normal_forecast(median, spread):
    median = np.asarray(median, np.float32)
    quantiles = (median + spread * ndtri(LEVELS)[:, None, None]).astype(np.float32)
    return Forecast(0, STEP, tuple(map(str, range(median.shape[1]))), median, quantiles)


def outcomes(forecast, actual, floor=1):
    layers = np.concatenate([[forecast.point, forecast.point], forecast.quantiles])
    return Outcomes.of(0, layers, Series(0, STEP, forecast.keys, np.float32(actual)), floor)


def test_under_and_over_prediction_are_scored_apart():
    found = score(np.r_[-np.arange(1, 11) / 100, np.arange(1, 31) / 10])
    assert (found.p90_under, found.p90_over, found.under_share) == (0.09, 2.7, 0.25)
    assert found.p90_ape == 2.6


def test_gaps_and_idle_bins_are_not_scored():
    found = outcomes(normal_forecast([[120, 120, 120]], 1), [[100, np.nan, 5]], floor=10)
    assert found.error.tolist() == pytest.approx([0.2])


def test_a_band_that_is_too_narrow_at_long_leads_widens_only_there():
    rng, stretch = np.random.default_rng(0), calibration.neutral()
    forecast = normal_forecast(np.full((72, 50), 100), 5)
    true_spread = np.where(np.arange(72) < 36, 5, 10)[:, None]
    for _ in range(400):
        actual = rng.normal(100, true_spread, (72, 50))
        found = outcomes(calibration.apply(forecast, stretch), actual)
        stretch = calibration.updated(stretch, found, 50, 72, STEP, 1800)
    upper = calibration.apply(forecast, stretch).quantile(0.9)[:, 0]
    assert upper[[0, 71]] - 100 == pytest.approx([5 * 1.2816, 10 * 1.2816], rel=0.06)


@given(arrays(float, calibration.neutral().shape, elements=st.floats(-1.1, 1.1)))
def test_recalibrated_quantiles_never_cross(stretch):
    quantiles = calibration.apply(normal_forecast(np.full((200, 2), 10), 4), stretch).quantiles
    assert (np.diff(quantiles, axis=0) >= 0).all()
    assert (quantiles >= 0).all()


def test_a_warning_gives_the_time_and_chance_of_lasting_congestion():
    median = np.full((12, 2), 50)
    median[4:8, 0] = median[4:6, 1] = 90  # the second is over too briefly
    found = crossings(normal_forecast(median, 5), np.array([90.0, 90.0]), CongestionSettings())
    assert [(c.column, c.first_at) for c in found] == [(0, 4 * STEP)]
    assert found[0].probability == pytest.approx(0.5)
