"""The demo's three simulated days, and what was caught in them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from linkcast.settings import Settings
from linkcast.simulation import BOOKING, Script, Simulation, Span
from netmodel.limits import sustained
from netmodel.settings import DAY, HOUR, MINUTE, format_duration

_OVERLOADS_SHOWN = 3  # the first ones
_MONDAY = 1_767_571_200  # 2026-01-05; a fixed date makes every run the same


def _at(day: int, hour: int) -> int:
    return _MONDAY + day * DAY + hour * HOUR


_AT_THE_PEAK, _AT_NIGHT = Span(_at(1, 18), _at(1, 20)), Span(_at(4, 3), _at(4, 5))
SCRIPT = Script(
    whole=Span(_MONDAY, _at(2, 21)),
    step=5 * MINUTE,
    peak=_at(0, 20),
    lossy=Span(_at(2, 3), _at(2, 4)),
    silent=Span(_at(2, 6), _at(2, 7)),
    cut=Span(_at(2, 9), _at(3, 0)),
    bookings=((_at(1, 13), _AT_THE_PEAK), (_at(1, 16), _AT_NIGHT)),
)
SETTINGS: dict[str, Any] = {"forecast": {"every": "30m"}, "training": {"window": "3d"}}

Alerts = Sequence[Mapping[str, Any]]


def findings(simulation: Simulation, settings: Settings, alerts: Alerts) -> Iterator[Sequence[str]]:
    """For each scripted incident: what it was, when, the alert that it drew, and how soon."""
    script, fired = simulation.script, [a for a in alerts if a["state"] == "firing"]

    def row(what: str, time: int, since: int, kind: str, name: str) -> Sequence[str]:
        starts = (
            datetime.fromisoformat(alert["started_at"]).timestamp()
            for alert in fired
            if alert["alert"] == kind
            and name in (*alert["labels"].values(), *alert["evidence"].get("links", ()))
        )
        caught = next((start for start in starts if start >= since), None)
        if caught is None:
            return what, _clock(time), kind, "MISSED"
        side = "before" if caught < time else "after"
        return what, _clock(time), kind, f"{format_duration(abs(caught - time))} {side}"

    drain = f"A drain of {simulation.cut} is booked for the peak"
    yield row(drain, _AT_THE_PEAK.start, script.bookings[0][0], "maintenance_unsafe", BOOKING)
    lossy, silent = script.lossy.start, script.silent.start
    yield row(
        f"{simulation.lossy} turns lossy", lossy, lossy, "congestion_diagnosed", simulation.lossy
    )
    yield row(
        f"{simulation.silent} stops reporting", silent, silent, "telemetry_stale", simulation.silent
    )
    for link, time in _overloads(simulation, settings)[:_OVERLOADS_SHOWN]:
        what = f"{link} congests, after {simulation.cut} is cut"
        for kind in ("congestion_forecast", "congestion_measured"):
            yield row(what, time, script.cut.start, kind, link)


def _overloads(simulation: Simulation, settings: Settings) -> list[tuple[str, int]]:
    """The links that truly pass their limit during the cut, and when each first does."""
    topology, limits = simulation.topology, settings.congestion
    names = [link.name for link in topology.links]
    during = np.flatnonzero(simulation.times >= simulation.script.cut.start)
    loads = np.array([simulation.offered(index) for index in during.tolist()])
    over = sustained(loads, limits.lasting_bins(settings.step)) >= limits.thresholds(
        topology, names
    )
    first = simulation.times[during[over.argmax(0)]].tolist()
    return sorted(((names[k], first[k]) for k in np.flatnonzero(over.any(0))), key=lambda o: o[1])


def _clock(time: int) -> str:
    day, seconds = divmod(time - _MONDAY, DAY)
    return f"day {day + 1}, {seconds // HOUR:02}:{seconds % HOUR // MINUTE:02}"
