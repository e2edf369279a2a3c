"""`telemetry_stale`: a link, a device or a whole source has gone silent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from graphstore.alerts import Alert
from linkcast.alerting import Condition, identity, link_labels
from linkcast.jobs.run import Moment, Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from netmodel.plan import expected_silent

ALERT = "telemetry_stale"
_SPREAD_BINS = 2  # ports that fall silent together are last seen up to this far apart
_LAGGING = {"source": "ingest"}


class Member(NamedTuple):
    """A series that has been measured: a link, or all the flows or probes of a source."""

    link: str | None
    device: str | None
    source: str
    seen_until: int


class Staleness:
    name = "staleness"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.step
        self._limit = settings.stale_bins * settings.step

    def run(self, run: Run) -> None:
        moment = run.moment
        if moment.degraded:
            # While ingest lags, silence says nothing about the network.
            waited = moment.boundary - run.states.get(self.name, {}).get("lagging", moment.boundary)
            if not waited:
                run.state = {"lagging": moment.boundary}
            summary = "ingest is not keeping up with Kafka, so recent telemetry is missing"
            lagging = (
                [Condition(_LAGGING, summary, {}, "critical")] if waited >= self._limit else []
            )
            run.alert(ALERT, lagging, held=lambda _: True)
            return
        if run.states.get(self.name):
            run.state = {}
        members = [*self._links(moment), *self._feeds(moment)]
        if any(self._is_stale(m, moment) for m in members) or any(
            alert.alert == ALERT for alert in run.firing.values()
        ):
            run.alert(
                ALERT, self._conditions(run, members), lambda a: self._held(a, moment, members)
            )

    def _is_stale(self, member: Member, moment: Moment) -> bool:
        return moment.boundary - member.seen_until >= self._limit

    def _links(self, moment: Moment) -> Iterator[Member]:
        view, boundary = moment.view, moment.boundary
        topology, origins = view.topology, view.load_join.origins
        sources = {name: origins[name] for name in origins if name not in moment.imported_only}
        recent = view.loads(boundary - self._limit, boundary)
        measured = [recent.index[name] for name in sources]
        # Only when something is silent is the whole window worth reading.
        quiet = np.isnan(recent.values[:, measured]).all(0).any()
        loads = view.loads(0, boundary) if quiet else recent
        seen = np.isfinite(loads.values)
        until = np.where(seen.any(0), boundary - seen[::-1].argmax(0) * self.period, 0).tolist()
        out = expected_silent(topology, view.bookings, view.now) if quiet else frozenset()
        for name, origin in sources.items():
            link, time = topology.link_of_series.get(name), until[loads.index[name]]
            if not time or (link.name in out if link else view.was_retired(origin)):
                continue
            if link and boundary - time >= self._limit:
                # One that has just come back into service gets as long as any other to report.
                lately = range(boundary - self._limit, boundary, self.period)
                excused = (expected_silent(view.timeline.at(t), view.bookings, t) for t in lately)
                if any(link.name in names for names in excused):
                    continue
            yield Member(name, link.src if link else origin.key[0], origin.topic, time)

    def _feeds(self, moment: Moment) -> Iterator[Member]:
        for measure in ("flow_bytes", "sent"):
            for source, time in moment.view.window.grids[measure].seen_until().items():
                # Flows are reported late by design, by up to an exporter's timeout.
                allowance = moment.view.flow_lag() if measure == "flow_bytes" else 0
                yield Member(None, None, source, time + int(allowance))

    def _conditions(self, run: Run, members: list[Member]) -> Iterator[Condition]:
        """One for each source, or else each device, whose members are all silent; then links."""
        moment, left = run.moment, members
        silent_before = moment.boundary - max(self.period, self._limit - _SPREAD_BINS * self.period)
        for level in ("source", "device"):
            groups: dict[str | None, list[Member]] = defaultdict(list)
            for member in left:
                groups[getattr(member, level)].append(member)
            left = []
            for name, group in groups.items():
                subject, last = {level: name or ""}, max(member.seen_until for member in group)
                whole = name and (len(group) > 1 or not group[0].link) and last <= silent_before
                if whole and any(self._is_stale(member, moment) for member in group):
                    links = [member.link for member in group if member.link]
                    yield _condition(subject, last, links, "critical")
                # Members come back one by one, and wait for their group's alert to resolve.
                elif identity(ALERT, subject) not in run.firing:
                    left += group
        for member in left:
            if member.link and self._is_stale(member, moment):
                labels = link_labels(moment.view.topology, member.link)
                yield _condition({"link": member.link}, member.seen_until, [], "warning", labels)

    def _held(self, alert: Alert, moment: Moment, members: list[Member]) -> bool:
        """Until something that it is about is heard from."""
        level = next(level for level in ("link", "device", "source") if level in alert.labels)
        name = alert.labels[level]
        own = [member for member in members if getattr(member, level) == name]
        if own:
            return all(self._is_stale(member, moment) for member in own)
        # Silent for the whole window, yet still part of the network and in service.
        view = moment.view
        out = expected_silent(view.topology, view.bookings, view.now)
        working = [link for link in view.topology.links if link.name not in out]
        return any(name in (link.series if level == "link" else (link.src,)) for link in working)


def _condition(
    subject: Mapping[str, str],
    last_seen: int,
    links: Iterable[str],
    severity: str,
    labels: Mapping[str, str] | None = None,
) -> Condition:
    ((level, name),), affected = subject.items(), sorted(links)
    evidence: dict[str, object] = {"last_seen": rfc3339(last_seen)}
    if affected:
        evidence |= {"silent_links": len(affected), "links": affected[:20]}
    summary = f"no telemetry from {level} {name} since {rfc3339(last_seen)}"
    return Condition(subject, summary, evidence, severity, labels)
