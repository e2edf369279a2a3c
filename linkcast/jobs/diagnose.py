"""The `diagnoses` stream, and `congestion_diagnosed` alerts."""

import math
from collections.abc import Sequence
from typing import Any

from diagnoser.coverage import latest_coverage
from diagnoser.gic import Cause, Diagnosis, Incident, diagnose
from graphstore.alerts import Alert
from linkcast.alerting import Condition, link_labels
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.training.kinds import DIAGNOSER
from netmodel.history import ProbeHistory
from netmodel.topology import Topology

ALERT = "congestion_diagnosed"
_ROUNDS_READ = 12
_CATCH_UP = 6  # rounds that a slow run skipped, or whose probes came late
_TWICE_FROM, _HOLDS_FROM = 0.6, 0.2
_CRITICAL_LOSS = 0.05
_CAUSES = {Cause.CONGESTION: "congestion", Cause.FAULTY_LINK: "a fault, not congestion"}


class Diagnose:
    name = "diagnose"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.probe_round
        self.looks_back = _ROUNDS_READ * self.period
        self._fires_from = settings.gic.alert_from
        self._next_round: int | None = None
        self._before: Sequence[Incident] = ()  # of the last round diagnosed

    def run(self, run: Run) -> None:
        moment = run.moment
        self._next_round = self._next_round or moment.boundary - self.period
        if not moment.view.window.grids["sent"].names:
            return
        since = max(self._next_round, moment.boundary - _CATCH_UP * self.period)
        history = moment.view.probes(moment.boundary - self.looks_back, moment.boundary)
        serving = moment.models.get(DIAGNOSER)
        found = diagnose(serving.model, history, since)
        for diagnosis in found:
            if diagnosis.time != self._next_round:
                self._before = ()
            run.publish("diagnoses", None, _message(diagnosis, serving.name))
            if diagnosis is found[-1]:
                self._alert(run, diagnosis, history)
            self._before, self._next_round = diagnosis.incidents, diagnosis.time + self.period

    def _alert(self, run: Run, diagnosis: Diagnosis, history: ProbeHistory) -> None:
        firing = [alert for alert in run.firing.values() if alert.alert == ALERT]
        topology, limits = (
            history.timeline.at(diagnosis.time + self.period / 2),
            run.moment.settings.congestion,
        )

        def wanted(name: str) -> bool:
            return math.isfinite(limits.utilization_of(topology.link_of_series[name]))

        # A router that polices probes forwards everything else: it has no links, and pages nobody.
        incidents = [i for i in diagnosis.incidents if any(map(wanted, i.links))]
        new = [
            _condition(incident, diagnosis.time, topology)
            for incident in incidents
            if self._is_sure(incident) and not any(_tells_of(a, incident) for a in firing)
        ]

        def held(alert: Alert) -> bool:
            links = alert.evidence["links"]
            if diagnosis.covered.isdisjoint(links):
                # A missed probe is no recovery. A link that probes have left has nothing to show.
                return not set(links).isdisjoint(latest_coverage(history).links)
            if node := alert.labels.get("node"):
                return diagnosis.nodes.get(node, 0) >= _HOLDS_FROM
            chance: float = sum(diagnosis.links.get(link, 0) for link in links)
            return chance >= _HOLDS_FROM

        run.alert(ALERT, new, held)

    def _is_sure(self, incident: Incident) -> bool:
        """By this round alone, or by being likely in two rounds running."""
        again = any(
            old.probability >= _TWICE_FROM
            and old.node == incident.node
            and _meet(old.links, incident)
            for old in self._before
        )
        return incident.probability >= self._fires_from - again * (self._fires_from - _TWICE_FROM)


def _meet(links: Sequence[str], incident: Incident) -> bool:
    return not set(links).isdisjoint(incident.links)


def _tells_of(alert: Alert, incident: Incident) -> bool:
    """Suspects change from round to round, and the alert stays. Only a whole node is news."""
    if incident.node:
        return alert.labels.get("node") == incident.node
    return _meet(alert.evidence["links"], incident)


def _message(diagnosis: Diagnosis, model: str) -> dict[str, Any]:
    return {
        "time": rfc3339(diagnosis.time),
        "model": model,
        "links": [{"link": k, "probability": round(p, 4)} for k, p in diagnosis.links.items()],
        "nodes": [{"node": k, "probability": round(p, 4)} for k, p in diagnosis.nodes.items()],
        "groups": diagnosis.groups,
        "incidents": list(map(_fields, diagnosis.incidents)),
    }


def _fields(incident: Incident) -> dict[str, Any]:
    return {
        "links": incident.links,
        "node": incident.node,
        "probability": round(incident.probability, 4),
        "cause": incident.cause.value,
        "loss": round(incident.loss, 4),
        "probes": [
            probe.route._asdict() | {"sent": probe.sent, "received": probe.received}
            for probe in incident.evidence
        ],
    }


def _condition(incident: Incident, time: int, topology: Topology) -> Condition:
    if node := incident.node:
        subject, place = {"node": node}, f"the links that leave {node}"
        site = topology.nodes[topology.node_index[node]].site
        labels = {"device": node} | ({"site": site} if site else {})
    else:
        subject, place = {"link": incident.links[0]}, " or ".join(incident.links)
        labels = link_labels(topology, incident.links[0])
    return Condition(
        subject,
        f"probes lose {incident.loss:.1%} on {place}: it looks like {_CAUSES[incident.cause]}",
        {"time": rfc3339(time), **_fields(incident)},
        "critical" if incident.loss >= _CRITICAL_LOSS else "warning",
        labels,
    )
