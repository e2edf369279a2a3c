"""How much of the flows is understood, and whether they agree with the counters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from graphstore.ingress import sightings
from graphstore.inventory import Port
from graphstore.prefixes import pack
from graphstore.view import View
from linkcast.datahealth.findings import (
    GIVE_ALIAS,
    GIVE_PREFIX,
    Notice,
    Unmatched,
    lately,
    recent_values,
    some,
)

_MOST_UNMATCHED = 200
_LEAST_BPS = 1e6  # below it, sampling is too noisy to judge
_TOLERATED = 1.5  # either way


@dataclass(frozen=True)
class FlowCheck:
    """What came in by one port, over the bins that have both figures."""

    device: str
    interface: str
    flow_bps: float
    counter_bps: float
    ratio: float


class Flows:
    def __init__(self, view: View) -> None:
        self._view = view
        names, self._values = recent_values(view, "flow_bytes")
        seen = sightings(view.identity, names, view.window.grids["flow_exits"].names)
        sizes = np.array([own[-1].rate or 1.0 for own in seen]) * np.nansum(self._values, 0)
        # Column, series, what it means now and its bytes, the largest first.
        self._series = [
            (column, names[column], seen[column][-1], float(sizes[column]))
            for column in np.argsort(-sizes, kind="stable")
            if sizes[column] > 0
        ]

    def mapped_share(self) -> float | None:
        entering = [(seen, size) for _, _, seen, size in self._series if seen.enters]
        total = sum(size for _, size in entering)
        return (
            sum(size for seen, size in entering if seen.src and seen.dst) / total if total else None
        )

    def unmatched(self) -> list[Unmatched]:
        found: dict[Unmatched, None] = {}
        for _, series, seen, _ in self._series:
            roles = ("exporter", "next hop") if len(series.key) > 2 else ("flow end", "flow end")
            for role, name, node in zip(roles, series.key, (seen.src, seen.dst), strict=False):
                if node or not seen.enters:
                    continue
                if not name:
                    fix = "have the exporter and the collector keep the BGP next hop or destination"
                    found[Unmatched("destination", "none given", series.topic, fix)] = None
                elif "/" in name and pack(name.partition("/")[0]):
                    found[Unmatched("address", name, series.topic, GIVE_PREFIX)] = None
                else:
                    found[Unmatched(role, name, series.topic, GIVE_ALIAS)] = None
        return list(found)[:_MOST_UNMATCHED]

    def against_counters(self) -> list[FlowCheck]:
        view, identity, step = self._view, self._view.identity, self._view.store.step
        rates: dict[Port, np.ndarray] = defaultdict(lambda: np.zeros(len(self._values)))
        spelt = {}
        for column, series, seen, _ in self._series:
            if seen.interface and not seen.repeated:
                place = identity.place(series.key[0], seen.interface)
                rates[place] += np.nan_to_num(self._values[:, column]) * (seen.rate or 1) * 8 / step
                spelt[place] = seen.interface
        ends = lately(view)[0] + step * (1 + np.arange(len(self._values)))
        complete = ends + view.flow_lag() <= view.now
        names, octets = recent_values(view, "in_octets")
        checks = {}
        for series, counted in zip(names, octets.T, strict=True):
            place = identity.place(series.key[0], identity.interfaces(*series.key)[-1][2])
            if place not in rates:
                continue
            # From the first whole bin of flows on.
            both = complete & np.isfinite(counted) & (np.cumsum(rates[place] > 0) > 1)
            if both.any() and (counter_bps := 8 * float(counted[both].mean())) >= _LEAST_BPS:
                flow_bps = float(rates[place][both].mean())
                ratio = flow_bps / counter_bps
                checks[place] = FlowCheck(place[0], spelt[place], flow_bps, counter_bps, ratio)
        return sorted(checks.values(), key=lambda check: -abs(np.log(check.ratio + 1e-9)))

    def notices(self, checks: Iterable[FlowCheck]) -> Iterator[Notice]:
        set_rate = "give it in `sampling_rates` of its [[sources]] entry"
        for name in dict.fromkeys(s.key[0] for _, s, seen, _ in self._series if seen.rate is None):
            yield Notice(name, "it states no sampling rate, so 1 in 1 is assumed", set_rate)
        assumed = defaultdict(list)
        for _, _, seen, _ in self._series:
            if seen.src and seen.side == "unknown":
                assumed[seen.src].append(seen.interface or "no ifIndex")
        for node, names in assumed.items():
            yield Notice(
                node,
                f"flows that come in by {some(names)} are taken to enter the network here",
                "to be sure, give its core links an `interface`, and poll ifName with ifIndex",
            )
        for check in checks:
            if not 1 / _TOLERATED < check.ratio < _TOLERATED:
                problem = f"its flows add up to {check.ratio:.3g} times its counter"
                fix = f"if its sampling rate is wrong, {set_rate}"
                yield Notice(f"{check.device} {check.interface}", problem, fix)
