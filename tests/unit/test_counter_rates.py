import numpy as np
import pytest

from graphstore.series import counters
from graphstore.series.measures import MEASURES

BASE = 912_345_678_901


def rates(readings, step=60, wraps=False):
    """Counts a second, by bin."""
    samples = np.array([(1, *reading) for reading in readings], MEASURES["out_octets"].dtype)
    cells = counters.rates(samples, step, wraps)
    return dict(zip(cells.bins.tolist(), cells.values.tolist(), strict=True))


def steady(count=7, rate=10**6, poll=60):
    return [(n * poll, BASE + n * poll * rate) for n in range(count)]


def test_a_reboot_gives_no_rate_for_its_interval_and_a_new_baseline():
    readings = [*steady(3), (180, 500), (240, 500 + 6 * 10**7)]
    assert rates(readings) == {0: 1e6, 1: 1e6, 3: 1e6}


def test_only_a_32_bit_counter_wraps():
    readings = [(0, 4258368365), (2, 44815312)]
    assert rates(readings, 2, wraps=True) == {0: 81414243 / 2}
    assert rates(readings, 2) == {}


def test_a_32_bit_counter_that_wraps_at_most_polls_keeps_its_rate():
    readings = [(time, value % 2**32) for time, value in steady(rate=6 * 10**7)]
    assert rates(readings, wraps=True) == dict.fromkeys(range(6), 6e7)


def test_a_32_bit_counter_that_is_reset_has_not_wrapped():
    readings = [(0, 3 * 10**9), (60, 3 * 10**9 + 6000), (120, 50), (180, 6050)]
    assert rates(readings, wraps=True) == {0: 100, 2: 100}


@pytest.mark.parametrize("garbage", [2**64 - 1, 2**63 - 1, 0, 17, BASE * 50])
def test_a_lone_impossible_reading_is_dropped_and_the_baseline_kept(garbage):
    readings = steady()
    readings[3] = 180, garbage
    assert rates(readings) == dict.fromkeys(range(6), 1e6)


@pytest.mark.parametrize("garbage", [2**64 - 1, 0])
def test_a_counter_that_is_stuck_for_a_while_gives_no_spike(garbage):
    readings = steady(12)
    readings[3:8] = [(time, garbage) for time, _ in readings[3:8]]
    found = rates(readings)
    assert max(found.values()) == found[0] == found[10] == 1e6


def test_a_counter_that_the_device_caches_gives_the_steady_mean():
    readings = [(time, BASE + time // 3 * 3000) for time in range(31)]
    assert rates(readings, step=1) == dict.fromkeys(range(30), 1000)


def test_a_counter_that_stands_still_is_a_rate_of_zero():
    assert rates([(time, BASE) for time in range(0, 121, 10)]) == {0: 0, 1: 0}


def test_a_missed_poll_is_bridged_and_a_long_gap_is_unknown():
    readings = steady(14)
    del readings[6:12], readings[2]
    assert rates(readings) == dict.fromkeys([0, 1, 2, 3, 4, 12], 1e6)
