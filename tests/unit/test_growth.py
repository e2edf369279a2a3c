import numpy as np
import pytest

from forecaster.growth import fit_trend

DAYS = np.arange(-84, 0)[:, None]
WEEKENDS = np.where(DAYS % 7 < 2, -20, 0)


def daily(slope, links=1, weeks=12):
    noise = np.random.default_rng(0).normal(0, 1, (len(DAYS), links))
    values = 60 + slope * DAYS + WEEKENDS + noise
    return np.where(-7 * weeks <= DAYS, values, np.nan).astype(np.float32)


def test_the_run_out_day_is_found_despite_weekends_gaps_and_a_reroute():
    values = daily(0.2)
    values[30:40], values[-9:-6] = np.nan, 120
    # It is 150 days off. Taking the busiest of seven noisy weekdays errs on the early side.
    assert 125 < fit_trend(values).days_until(np.array([90.0]))[0] <= 150


@pytest.mark.parametrize("weeks", [2, 12])
def test_steady_links_get_no_date(weeks):
    days = fit_trend(daily(0, 1000, weeks)).days_until(np.full(1000, 90.0))
    assert np.isfinite(days).mean() < 0.02


def test_one_week_is_no_trend_and_a_full_link_has_run_out():
    assert np.isnan(fit_trend(daily(1, weeks=1)).slope[0])
    assert fit_trend(daily(0)).days_until(np.array([50.0]))[0] == 0
