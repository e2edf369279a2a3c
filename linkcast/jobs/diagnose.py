"""The `diagnoses` stream, and `congestion_diagnosed` alerts."""

from diagnoser.gic import Diagnosis, Incident, diagnose
from graphstore.alerts import Alert
from linkcast.alerting import Condition, link_labels
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.training.kinds import DIAGNOSER
from netmodel.topology import Topology

_CONTEXT_ROUNDS = 12
_FIRES, _HOLDS = 0.9, 0.2


class Diagnose:
    name = "diagnose"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.probe_round

    def run(self, run: Run) -> None:
        moment = run.moment
        if not moment.view.window.grids["sent"].names:
            return
        history = moment.view.probes(
            moment.boundary - _CONTEXT_ROUNDS * self.period, moment.boundary
        )
        serving = moment.models.get(DIAGNOSER)
        for diagnosis in diagnose(serving.model, history, moment.boundary - self.period):
            body = {
                "time": rfc3339(diagnosis.time),
                "model": serving.name,
                "links": [{"link": k, "probability": p} for k, p in diagnosis.links.items()],
                "nodes": [{"node": k, "probability": p} for k, p in diagnosis.nodes.items()],
                "groups": diagnosis.groups,
            }
            run.publish("diagnoses", None, body)
            self._alert(run, diagnosis)

    def _alert(self, run: Run, diagnosis: Diagnosis) -> None:
        def held(alert: Alert) -> bool:
            if node := alert.labels.get("node"):
                return node not in diagnosis.covered_nodes or diagnosis.nodes.get(node, 0) >= _HOLDS
            link = alert.labels["link"]
            return link not in diagnosis.covered or diagnosis.links.get(link, 0) >= _HOLDS

        topology = run.moment.view.topology
        sure = [i for i in diagnosis.incidents if i.probability >= _FIRES]
        run.alert("congestion_diagnosed", [_condition(i, topology) for i in sure], held)


def _condition(incident: Incident, topology: Topology) -> Condition:
    subject = {"node": incident.node} if incident.node else {"link": incident.links[0]}
    place = f"node {incident.node}" if incident.node else " or ".join(incident.links)
    return Condition(
        subject,
        f"probes show about {incident.loss:.1%} loss at {place}",
        {"probability": incident.probability, "links": incident.links, "cause": incident.cause},
        "critical",
        {"device": incident.node} if incident.node else link_labels(topology, incident.links[0]),
    )
