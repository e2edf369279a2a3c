"""`congestion_measured`: a link has been at its limit for as long as `[congestion]` says."""

import numpy as np

from graphstore.alerts import Alert
from linkcast.alerting import Condition, link_labels
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from netmodel.limits import CLEARED, capacities, sustained
from netmodel.plan import expected_silent
from netmodel.rates import bit_rate
from netmodel.settings import format_duration

_LATE_BINS = 2  # slow polls finish a bin late, so the latest measured bin may be this far back


class MeasuredCongestion:
    name = "congestion"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.step
        self._limits = settings.congestion

    def run(self, run: Run) -> None:
        view, boundary, step = run.moment.view, run.moment.boundary, self.period
        lasting, topology = self._limits.lasting_bins(step), view.topology
        loads = view.loads(boundary - (lasting + _LATE_BINS) * step, boundary)
        thresholds = self._limits.thresholds(topology, loads.keys)
        # Counted back from the newest bin: each link's latest that has a value.
        back = np.isfinite(loads.values[: -_LATE_BINS - 2 : -1]).argmax(0)
        columns = np.arange(len(loads.keys))
        latest = loads.values[-1 - back, columns]
        held_level = sustained(loads.values, lasting)[-1 - back, columns]

        def condition(column: int) -> Condition:
            link, bps = loads.keys[column], float(latest[column])
            capacity = float(capacities(topology, loads.keys)[column])
            since = boundary - (int(back[column]) + lasting) * step
            return Condition(
                {"link": link},
                f"{link} is at {bps / capacity:.0%} of {bit_rate(capacity)}, and has been over "
                f"its limit for {format_duration(lasting * step)}",
                {
                    "bps": round(bps),
                    "capacity_bps": round(capacity),
                    "utilization": round(bps / capacity, 4),
                    "since": rfc3339(since),
                },
                "critical",
                link_labels(topology, link),
            )

        def held(alert: Alert) -> bool:
            """Silence is not health, unless the link is out of service or has lost its limit."""
            name = alert.labels["link"]
            link, column = topology.link_of_series.get(name), loads.index.get(name)
            if not link or column is None or not np.isfinite(thresholds[column]):
                return False
            if np.isnan(latest[column]):
                return link.name not in expected_silent(topology, view.bookings, view.now)
            return bool(latest[column] >= CLEARED * thresholds[column])

        over = np.flatnonzero(held_level >= thresholds).tolist()
        congested = [k for k in over if loads.keys[k] not in run.moment.imported_only]
        run.alert("congestion_measured", map(condition, congested), held)
