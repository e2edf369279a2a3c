"""The `link-predictions` stream: links of a changing mesh that are likely to drop or appear."""

from collections import defaultdict
from typing import Any

from forecaster.linkprediction import changes
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.training.kinds import MESH

_MOST_LISTED = 2000  # of each kind, which keeps a message within Kafka's usual limit


class PredictLinks:
    name = "link-predictions"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.step

    def run(self, run: Run) -> None:
        moment, settings = run.moment, run.moment.settings
        start = moment.boundary - MESH.history(moment.view, moment.boundary, settings.view_span)
        # The bin that has just begun holds the topology as it is now.
        series = MESH.read(moment.view, start, moment.boundary + settings.step)
        if not series.keys:
            return
        serving, horizon = moment.models.get(MESH), settings.bins(settings.link_prediction.horizon)
        model = serving.model if serving.model and serving.model.horizon == horizon else None
        names = defaultdict(list)
        for link in moment.view.topology.links:
            names[link.src, link.dst].append(link.name)
        drops: list[dict[str, Any]] = []
        appearances: list[dict[str, Any]] = []
        least = settings.link_prediction.listed_from
        for src, dst, linked, probability in changes.predict(model, series, horizon, least):
            (drops if linked else appearances).append(
                {
                    "src": src,
                    "dst": dst,
                    "links": names[src, dst],
                    "probability": round(probability, 4),
                }
            )
        body = {
            "time": rfc3339(moment.boundary),
            "horizon_s": horizon * settings.step,
            "model": serving.name if model else "baseline",
            "drops": drops[:_MOST_LISTED],
            "appearances": appearances[:_MOST_LISTED],
        }
        run.publish(self.name, None, body)
