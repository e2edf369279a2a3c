"""What the network reads of each series at each origin.

Levels are logs relative to the series' recent median, in units of its own spread, so one set of
weights serves links of any size and temper.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from forecaster.rgcn.past import Floats, Indices, Past, fill, mean, median, quantiles, zeroed
from forecaster.rgcn.seasons import PROFILES, RHYTHMS, profiles, rhythms
from netmodel.settings import DAY, HOUR

ANCHORS = 16
FEATURES = 72 + len(RHYTHMS)
DEMAND_FEATURES = 12
CHANGES = PROFILES + 4 + len(RHYTHMS)
LEADS = 3

_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_FARTHEST = 6  # in logs: from idle to busy


class Batch(NamedTuple):
    """[vertex, origin, ...], as graph layers take it."""

    features: torch.Tensor  # [series, origin, FEATURES]
    shared: torch.Tensor  # [origin, FEATURES]
    demands: torch.Tensor  # [demand, origin, DEMAND_FEATURES]
    sizes: torch.Tensor  # [demand, origin, 1]
    anchors: torch.Tensor  # [series, origin, ANCHORS]: levels that the series may hold next
    changes: torch.Tensor  # [series, origin, lead, CHANGES]: how its seasons move from now
    leads: torch.Tensor  # [origin, lead, LEADS]
    centre: torch.Tensor  # [series, origin, 1]
    spread: torch.Tensor  # [series, origin, 1]


@dataclass(frozen=True, eq=False)
class Inputs:
    """Arrays are [origin, series, ...], bar the seasons. The last series is the shared cycle."""

    past: Past
    origins: Indices
    features: Floats
    anchors: Floats
    centre: Floats
    spread: Floats
    sway: Floats  # how far a series swings when the shared cycle does
    now: Floats  # its profiles at the origin
    profiles: Floats  # from a day before the first origin
    rhythms: Floats  # likewise
    demands: Floats
    sizes: Floats

    @classmethod
    def of(cls, past: Past, flows: Past, origins: Indices, block: int, idle: float) -> Inputs:
        """`origins` rise. `past` holds the shared cycle, and `flows` ends where it does."""
        day, slot = past.slots_in(DAY), origins // past.width
        first = int(slot[0]) - day
        slots = np.arange(first, (origins[-1] + block) // past.width + past.slots_in(2 * HOUR) + 2)
        seasons = profiles(past, slots, block)
        last_day = slot[:, None] - 1 - np.arange(day)
        now = (seasons[slot - first - 1] + seasons[slot - first - 1 - past.slots_in(HOUR)]) / 2
        lately = past.slots_at(last_day).swapaxes(1, 2)
        usual = seasons[..., 0][last_day - first].swapaxes(1, 2)

        bins = past.window(origins, 12)
        hour = quantiles(bins, (0, 0.25, 0.5, 0.75, 1))
        hours = quantiles(past.window(origins, past.bins_in(6 * HOUR), 36), _LEVELS)
        today = quantiles(past.window(origins, past.bins_in(DAY)), _LEVELS)
        week = quantiles(past.window(origins, past.bins_in(7 * DAY), 84), _LEVELS)
        weeks = past.window(origins, past.bins_in((28 if past.holds(30 * DAY) else 11) * DAY), 96)
        month = quantiles(weeks, (0.02, 0.07, 0.5, 0.9, 0.98))
        centre = fill(hours[2], fill(hour[2], fill(today[2], week[2])))
        if np.isnan(centre).any():
            centre = fill(centre, zeroed(median(past.slots.T)))
        busy = np.log(np.append(past.floor + idle, 1), dtype=np.float32)
        spread = fill((today[3] - today[1] + week[3] - week[1]) / 2, 0.3) + 0.05

        departure, expected = lately - usual, now[..., 0]
        off_today = quantiles(departure, (0.25, 0.5, 0.75))
        offsets = [
            *quantiles(departure[..., : day // 4 + 1], (0.2, 0.5)),
            *(median(departure[..., : day // part + 1]) for part in (10, 2)),
            *off_today[:2],
        ]
        anchors = [bins[..., 0], median(bins[..., :3]), *hour[:3], today[0], week[0], week[2]]
        anchors += [expected, now[..., 1], *(expected + offset for offset in offsets)]
        others = [*hour[3:], *hours[[0, 1, 3, 4]], *today[1:], *week[[1, 3, 4]], *month]
        others += [mean(usual[..., : day // 4 + 1]), mean(usual)]
        recent_slots = past.slots_at(slot[:, None] - 1 - np.arange(6)).swapaxes(1, 2)
        parts = [np.stack(anchors + others, -1), bins[..., 1:6], recent_slots, now[..., 2:]]
        levels = zeroed(np.concatenate(parts, -1) - centre[..., None]).clip(-_FARTHEST, _FARTHEST)

        shape = zeroed(usual - mean(usual)[..., None])
        limit = 2 * spread[..., None]
        seen = zeroed(lately - today[2][..., None]).clip(-limit, limit)
        sway = ((shape * shape[:, -1:]).mean(-1) / (shape[:, -1:].var(-1) + 1e-3)).clip(-1, 3)
        roughness = [
            mean(abs(np.diff(bins))),
            median(abs(lately - np.roll(lately, 1, -1))),
            off_today[2] - off_today[0],
            shape.std(-1),
        ]
        since = past.earliest(int(origins[0]) - past.bins_in(DAY))
        detail, beats = rhythms(past, since, int(origins[-1]), block)
        weekly = past.days_before(slot, [7])[..., 0]
        traits = [
            *(zeroed(np.log(part / spread + 0.03)) / 2 for part in roughness),
            np.log(spread) + 1,
            sway / 2,
            _agreement(shape, seen),
            _agreement(shape, shape[:, -1:]),
            *(np.isnan(part) for part in (bins[..., 0], expected, weekly, hours[2])),
            np.isnan(bins).mean(-1),
            *(zeroed(np.exp(-np.maximum(level - busy, 0) / 2)) for level in (centre, week[0])),
            (weeks < busy[:, None]).mean(-1),
            np.isnan(usual).mean(-1),
            np.full_like(centre, np.log(past.step / 900).clip(-3, 3) / 2),
        ]
        features = np.concatenate(
            [
                np.arcsinh(levels / spread[..., None]),
                np.stack(traits, -1),
                _kept_time(detail, beats, origins - since, past.bins_in(DAY)),
            ],
            -1,
            dtype=np.float32,
        )
        demands = _demands(flows, origins + len(flows.logs) - len(past.logs))
        return cls(
            *(past, origins, features, levels[..., :ANCHORS].copy(), centre, spread, sway),
            *(now, seasons, beats, *demands),
        )

    def batch(self, chosen: Indices, leads: Indices) -> Batch:
        """For these origins, by index, and `leads[origin, lead]` in bins from 0."""
        past, origins = self.past, self.origins[chosen, None]
        first = self.origins[0] // past.width - past.slots_in(DAY)
        ahead = self.profiles[(origins + leads) // past.width - first]
        moves = ahead - self.now[chosen, None]
        moves[..., -2:] = ahead[..., -2:] - ahead[..., :1]
        shared = np.broadcast_to(moves[:, :, -1:, [0, 2, 3]], (*moves.shape[:-1], 3))
        swayed = shared[..., 1:2] * self.sway[chosen, None, :, None]
        rows = origins - past.earliest(int(self.origins[0]) - past.bins_in(DAY))
        beats = [
            self.rhythms[rows + leads % past.bins_in(period), :, index, None]
            for index, (period, _) in enumerate(RHYTHMS)
        ]
        changes = np.concatenate([moves, shared, swayed, *beats], -1)[:, :, :-1]
        hours = (leads + 1) * past.step / HOUR
        timing = np.stack([np.log(hours) / 2, np.sqrt(hours) / 3, 1 / (leads + 1)], -1)

        def by_vertex(values: Floats) -> torch.Tensor:
            return torch.from_numpy(values[chosen]).transpose(0, 1)

        features = by_vertex(self.features)
        return Batch(
            features[:-1],
            features[-1],
            by_vertex(self.demands),
            by_vertex(self.sizes)[..., None],
            by_vertex(self.anchors)[:-1],
            torch.from_numpy(changes).permute(2, 0, 1, 3).contiguous().nan_to_num_(),
            torch.from_numpy(timing.astype(np.float32)),
            by_vertex(self.centre)[:-1, :, None],
            by_vertex(self.spread)[:-1, :, None],
        )


def _agreement(one: Floats, other: Floats) -> Floats:
    """The cosine between the two, along the last axis."""
    norms = (one * one).mean(-1) * (other * other).mean(-1)
    return np.asarray((one * other).mean(-1) / np.sqrt(norms + 1e-8))


def _kept_time(detail: Floats, beats: Floats, ends: Indices, day: int) -> Floats:
    """[origin, series, rhythm]: how well each rhythm foretold the last day."""
    beats, detail = beats[: len(detail)], detail[..., None]

    def total(values: Floats) -> Floats:
        if len(ends) == 1:
            return np.asarray(values.sum(0, keepdims=True))
        sums = values.cumsum(0)
        return np.asarray(sums[ends - 1] - sums[np.maximum(ends - day, 0)])

    norms = total(detail * detail) * total(beats * beats)
    return np.asarray(2 * total(detail * beats) / np.sqrt(np.maximum(norms, 0) + 1e-6)).clip(-2, 2)


def _demands(flows: Past, origins: Indices) -> tuple[Floats, Floats]:
    """[origin, demand, feature]: whether each is in a burst; and [origin, demand]: its size."""
    bins = flows.window(origins, 3)
    slots = flows.slots_at(origins[:, None] // flows.width - 1 - np.arange(8)).swapaxes(1, 2)
    lags = np.arange(1, flows.slots_in(3 * DAY), 5)
    before = flows.slots_at(origins[:, None] // flows.width - lags).swapaxes(1, 2)
    low, usual, high, top = quantiles(before, (0.1, 0.5, 0.9, 1))
    levels = [*np.moveaxis(bins, -1, 0), *np.moveaxis(slots[..., :4], -1, 0), mean(slots[..., 4:])]
    now = fill(mean(bins), usual)
    features = np.stack([*levels, now, low, high, top], -1) - usual[..., None]
    return np.arcsinh(2 * zeroed(features)), zeroed(np.exp(now))
