import numpy as np
import pytest

from forecaster import drift
from forecaster.scores import Outcomes

PERIOD = 1800


def readings(count, spread=0.05, shift=0.0, baseline_spread=0.06, seed=0):
    """Of 20 links, whose log errors are normal around `shift`."""
    rng = np.random.default_rng(seed)
    unused = np.zeros(72 * 20, np.int8)
    for _ in range(count):
        own, baseline = (
            np.expm1(rng.normal(shift, s, (72, 20))).ravel() for s in (spread, baseline_spread)
        )
        yield drift.reading(Outcomes(unused, unused, own, baseline, unused))


def signs(later, validation=None, drifting=False):
    return set(drift.findings([*readings(96), *later], PERIOD, validation, drifting))


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        ({"shift": np.r_[[-0.3] * 3, [0] * 17]}, "p90_ape"),
        ({"shift": 0.12}, "median_error"),
        ({"shift": np.r_[[-0.3] * 3, [0.3] * 3, [0] * 14]}, "under_and_over"),
        ({"baseline_spread": 0.01}, "behind_baseline"),
    ],
)
def test_a_change_is_drift_only_once_it_has_lasted_five_hours(change, sign):
    assert signs(readings(9, **change)) == set()
    assert sign in signs(readings(10, **change))


def test_errors_that_the_models_validation_foresaw_are_not_drift():
    three_links_off = list(readings(10, shift=np.r_[[-0.3] * 3, [0] * 17]))
    assert signs(three_links_off, validation=0.25) == set()


def test_one_calm_period_does_not_end_drift_but_recovery_does():
    shifted = list(readings(10, shift=0.3))
    assert signs([*shifted, *readings(1)], drifting=True)
    assert not signs([*shifted, *readings(4)], drifting=True)
