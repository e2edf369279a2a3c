"""What repeats: the shape of the day and of the week, and the rhythms of scheduled jobs.

Each row is worked out from earlier rows alone, so one array serves every origin.
"""

import numpy as np

from forecaster.rgcn.past import Floats, Indices, Past, fill, mean, quantiles, smooth, zeroed
from netmodel.settings import DAY, HOUR

PROFILES = 9
# Timers fire at divisors of a day. Each period, and how many of its repeats are averaged:
RHYTHMS = ((HOUR, 24), (3 * HOUR, 24), (12 * HOUR, 10), (DAY, 10))

_DAYS = 10
_SMOOTHING = HOUR


def profiles(past: Past, slots: Indices, block: int) -> Floats:
    """[slot, series, profile]: what this time of day has been like, in several readings.

    The first is the steadiest. `slots` are consecutive, and the last series is the shared cycle.
    No day is named a weekend: days are alike when the shared cycle says so.
    """
    reach = past.slots_in(_SMOOTHING)
    # Smoothing looks ahead, so late in a long block yesterday would reach past the origin.
    nearest = 1 if block + 4 * reach * past.width <= past.bins_in(DAY) else 2
    # A week that reached the future's time of day but not the present's would read as a change.
    weeks = [d for d in (14, 21, 28) if past.holds((d + 1) * DAY)]
    days = [*range(nearest, _DAYS + 1), *weeks]
    weekly = np.array(days) % 7 == 0
    seen = past.days_before(slots, days)
    low, usual, high = quantiles(seen, (0.2, 0.5, 0.8))
    band = (high - low + 0.02)[..., None]
    calm = seen.clip(usual[..., None] - band, usual[..., None] + band)

    shared = seen[:, -1]
    unlike = smooth(abs(shared - mean(shared[:, weekly])[:, None]), 2 * reach)
    weights = np.exp(-2 * fill(unlike / (mean(unlike)[:, None] + 1e-3), 1))[:, None]
    with np.errstate(invalid="ignore"):
        alike = mean(calm * weights) / mean(calm * 0 + weights)

    smoothed = smooth(np.stack([mean(calm), low, alike, mean(calm[..., weekly])], -1), reach)
    yesterday = past.days_before(slots, [1])[..., 0]
    sharp = usual, mean(calm[..., :3]), yesterday, mean(seen[..., weekly]), high
    found = np.concatenate([smoothed, np.stack(sharp, -1)], -1)
    return fill(found, found[..., :1])


def rhythms(past: Past, first: int, last: int, block: int) -> tuple[Floats, Floats]:
    """For bins from `first` to `last` the detail, and for a block more [bin, series, rhythm].

    The detail is a bin's departure from its hour; a rhythm is its mean at that phase until then.
    """
    spans = [(past.bins_in(period), repeats) for period, repeats in RHYTHMS]
    lead_in = max(period * repeats for period, repeats in spans)
    start = past.earliest(first - lead_in)
    rows = np.arange(start, last)
    reach = max(2, 12 // past.width) // 2
    slots = np.arange(start // past.width - 2 * reach, last // past.width + 1)
    level = smooth(past.slots_at(slots), reach)[rows // past.width - reach - slots[0]]
    detail = past.bins_at(rows) - level
    # A burst is cut down to the size of the day's other details.
    detail, day = zeroed(detail), past.bins_in(DAY)
    roots = np.sqrt(abs(detail)).cumsum(0, np.float64)
    roots[day:] -= roots[:-day].copy()
    limit = 5 * (roots / np.minimum(rows - start + 1, day)[:, None]).astype(np.float32) ** 2
    detail = detail.clip(-limit, limit)

    found = np.zeros((last - first + block, detail.shape[1], len(spans)), np.float32)
    for index, (period, repeats) in enumerate(spans):
        recent = detail[-(last - first + period * repeats) :]
        if (unseen := max(0, period - (first - start))) >= len(found):
            continue
        cycles = -(-len(recent) // period)
        padded = np.zeros((cycles * period, detail.shape[1]), np.float32)
        padded[: len(recent)] = recent
        sums = padded.reshape(cycles, period, -1).cumsum(0)
        sums[repeats:] -= sums[:-repeats].copy()
        means = sums.reshape(padded.shape)[: len(recent)][-(last - first + period) :] / repeats
        found[unseen : unseen + len(means), :, index] = means[: len(found) - unseen]
    return detail[first - start :], found
