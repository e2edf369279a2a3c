"""What a job reads, and what it leaves to be committed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from sqlalchemy import Connection

from forecaster import pipeline
from graphstore.alerts import Alert
from graphstore.view import View
from linkcast import alerting
from linkcast.alerting import Condition
from linkcast.settings import Settings
from linkcast.training.kinds import FORECASTER
from linkcast.training.serving import ServingModels
from netmodel.settings import DAY


@dataclass
class Moment:
    """One boundary, shared by the jobs that are due at it. They read bins before `boundary`."""

    settings: Settings
    view: View
    models: ServingModels
    boundary: int
    degraded: bool = False  # ingest had not caught up, so recent bins may be incomplete

    @cached_property
    def outlook(self) -> pipeline.Outlook:
        history = self.view.traffic(self.history_start, self.boundary)
        model = self.models.get(FORECASTER).model
        return pipeline.outlook(model, history, self.view.bookings, self.settings.horizon_bins)

    @cached_property
    def imported_only(self) -> frozenset[str]:
        """Links with imported history and no live telemetry, about which nobody is paged."""
        origins = self.view.load_join.origins
        return frozenset(name for name, origin in origins.items() if origin.topic == "import")

    def knew_a_day(self, seconds_ago: int = 0) -> bool:
        """A forecast with less history than that knows nothing of the daily cycle."""
        whole_window = self.settings.training.window - self.settings.step
        return self.boundary - self.history_start >= min(DAY + seconds_ago, whole_window)

    @property
    def history_start(self) -> int:
        """At least one bin before the boundary, and no earlier than the first load."""
        first = self.view.first_time(FORECASTER.measures)
        return min(first, self.boundary - self.settings.step)


@dataclass
class Run:
    """One job at one boundary. All that it leaves here commits together, or not at all."""

    moment: Moment
    firing: Mapping[str, Alert]  # of every kind, by identity
    states: Mapping[str, dict[str, Any]]  # of every job, as last committed: do not change them
    state: dict[str, Any] | None = None  # set it to replace this job's own
    messages: list[tuple[str, str | None, Mapping[str, Any]]] = field(default_factory=list)
    changed_alerts: list[Alert] = field(default_factory=list)
    writes: list[Callable[[Connection], object]] = field(default_factory=list)
    afterwards: list[Callable[[], object]] = field(default_factory=list)

    def publish(self, stream: str, key: str | None, body: Mapping[str, Any]) -> None:
        self.messages.append((stream, key, body))

    def alert(
        self,
        alert: str,
        conditions: Iterable[Condition],
        held: Callable[[Alert], bool] = lambda _: False,
        resolve_after: float | None = None,
    ) -> None:
        """Say all that is wrong now, of this kind. See `alerting.transitions`."""
        wait = self.moment.settings.resolve_after if resolve_after is None else resolve_after
        now = self.moment.view.now
        for changed in alerting.transitions(self.firing, alert, conditions, held, now, wait):
            self.changed_alerts.append(changed)
            if changed.identity not in self.firing or changed.resolved_at is not None:
                self.publish("alerts", changed.identity, alerting.message(changed))


class Job(Protocol):
    """Made afresh for each term of leadership, so it may cache what the store holds."""

    name: str
    period: int  # seconds: a multiple of the step, or the probe round

    def run(self, run: Run) -> None: ...
