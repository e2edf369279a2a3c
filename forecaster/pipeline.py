"""From a raw history to a model, and to forecasts that follow the planned topology."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from forecaster import rgcn
from forecaster.forecast import Forecast
from forecaster.inference.demands import covered_bins, learn_variances
from forecaster.inference.knowledge import Knowledge
from forecaster.inference.metrics import learn_metrics
from forecaster.inference.observed import disturbed
from forecaster.inference.survey import Survey
from forecaster.model import ForecastModel
from forecaster.scenarios import Scenarios
from forecaster.settings import RgcnSettings
from gnn.training import Progress
from netmodel.change import Booking
from netmodel.history import TrafficHistory
from netmodel.plan import Plan
from netmodel.timeline import Timeline

__all__ = ["ForecastModel", "Outlook", "disturbed", "learn", "outlook", "train"]


def learn(history: TrafficHistory, seed: int) -> Knowledge:
    """With flows, the routing if it needs learning. Without, how the demands vary."""
    survey = Survey(history, Knowledge())
    if covered_bins(history.demands.values).any():
        return Knowledge(learn_metrics(history, survey.unsaturated, survey.epochs, seed))
    return Knowledge(None, learn_variances(survey.unsaturated, survey.epochs[0], survey.keys))


def train(
    history: TrafficHistory,
    horizon: int,
    settings: RgcnSettings,
    seed: int,
    warm: ForecastModel | None = None,
    progress: Progress | None = None,
) -> ForecastModel:
    """`horizon` is in steps. The RGCN sees the history on the topology that held longest."""
    survey = Survey(history, learn(history, seed))
    steady = survey.on(survey.stated_epochs[0].topology)
    network = rgcn.train(steady, horizon, settings, seed, warm.network if warm else None, progress)
    return ForecastModel(network, survey.knowledge)


@dataclass(frozen=True, eq=False)
class Outlook:
    """The future as seen from the end of a history. Each part is worked out when first read."""

    scenarios: Scenarios
    plan: Plan
    steps: int

    @cached_property
    def loads(self) -> Forecast[str]:
        """The load offered to every column, through the bookings and the links that are down."""
        return self.scenarios.following(self._ahead, self.steps)

    @cached_property
    def baseline(self) -> Forecast[str]:
        if self.scenarios.network is None:
            return self.loads
        return Scenarios(self.scenarios.survey, None).following(self._ahead, self.steps)

    def prepare(self) -> None:
        """Do ahead of time the work that all what-ifs share."""
        survey = self.scenarios.survey
        self.scenarios.on(survey.current, self.steps)
        survey.surprises(survey.epochs[0])

    @cached_property
    def _ahead(self) -> Timeline:
        past = self.scenarios.survey.history.loads
        plan = self.plan.without_unbegun(2 * past.step)
        return plan.ahead(past.end + self.steps * past.step)


def outlook(
    model: ForecastModel | None, history: TrafficHistory, bookings: Sequence[Booking], steps: int
) -> Outlook:
    """With no model, the baseline answers."""
    survey = Survey(history, model.knowledge if model else Knowledge())
    plan = Plan.of(survey.timeline, bookings, history.loads.end)
    return Outlook(Scenarios(survey, model.network if model else None), plan, steps)
