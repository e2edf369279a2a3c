"""A what-if as the command, the API and the console put it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from forecaster import calibration
from forecaster.whatif.answer import Answer
from forecaster.whatif.question import Demand, Question, QuestionError, Situation
from forecaster.whatif.traffic import MOST_PAIRS
from forecaster.whatif.verdict import judge
from forecaster.whatif.windows import safest
from graphstore import runs
from linkcast.errors import UsageError
from linkcast.jobs.run import Moment
from linkcast.reader import Reader
from linkcast.text import parse_time
from linkcast.training.kinds import FORECASTER
from netmodel.change import Booking, Change
from netmodel.settings import HOUR, parse_duration
from netmodel.topology import MAX_METRIC

_MOST_NAMES = 1000
_MOST_BPS = 1e16

Name = Annotated[str, Field(min_length=1, max_length=512)]
Names = Annotated[tuple[Name, ...], Field(max_length=_MOST_NAMES)]
When = Annotated[str, Field(max_length=64, examples=["now", "+2h", "2026-01-31T22:00:00Z"])]
Bps = Annotated[float, Field(ge=0, le=_MOST_BPS)]
Metric = Annotated[float, Field(gt=0, le=MAX_METRIC + 1)]


class RefusedError(QuestionError, UsageError):
    """A mistake in one field of a request."""


class GivenDemand(BaseModel):
    """Between two nodes or sites."""

    model_config = ConfigDict(extra="forbid")

    src: Name
    dst: Name
    bps: Bps


class WhatIfRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    links: Names = ()
    circuits: Names = ()
    nodes: Names = ()
    sites: Names = ()
    srlgs: Names = ()
    metrics: dict[Name, Metric] = Field({}, max_length=_MOST_NAMES)
    capacities: dict[Name, Bps] = Field({}, max_length=_MOST_NAMES)
    one_way: bool = False
    start: When | None = Field(None, description="Default: now")
    end: When | None = None
    duration: str | None = Field(None, max_length=32, description="In place of end. Default: 1h")
    growth: float = Field(1, gt=0, le=100, description="A factor on all traffic")
    demands: list[GivenDemand] | None = Field(None, min_length=1, max_length=MOST_PAIRS)
    maintenance: Name | None = Field(
        None, description="A booking to recheck, or to replace with the change or times given"
    )
    until: When | None = Field(None, description="Search from start to this for the safest windows")
    windows: int = Field(5, ge=1, le=20, description="How many to rank")

    @property
    def change(self) -> Change | None:
        given = {field.name: getattr(self, field.name) for field in fields(Change)}
        return Change(**given) if any(given[name] for name in given.keys() - {"one_way"}) else None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.change or self.maintenance or self.demands or self.growth != 1):
            raise ValueError("name something to take out or change, a growth, or demands")
        if self.end and self.duration:
            raise ValueError("give end or duration, not both")
        return self


def situation_at(moment: Moment, states: Mapping[str, Mapping[str, Any]]) -> Situation:
    """`states` are those of the jobs, of which one keeps the quantiles calibrated."""
    return Situation(
        moment.outlook,
        moment.settings.congestion,
        moment.settings.stale_bins,
        moment.degraded,
        states.get("score", {}).get("stretch", calibration.neutral()),
        moment.models.get(FORECASTER).name,
    )


def ask(reader: Reader, request: WhatIfRequest) -> Answer:
    with reader.store.engine.connect() as connection:
        states = runs.states(connection)
    with reader.moment() as moment:
        if not moment.view.topology.links:
            raise UsageError("there is no topology yet: send or import one first")
        matrix = request.demands and tuple(Demand(d.src, d.dst, d.bps) for d in request.demands)
        question = Question(_booking(request, moment), request.growth, matrix or None)
        until = _time("until", request.until, moment.view.now) if request.until else None
        situation = situation_at(moment, states)
    with reader.analysis:
        try:
            if until is None:
                return judge(situation, question)
            return safest(situation, question, until, request.windows)
        except QuestionError as error:
            raise RefusedError(error.field, str(error)) from error


def _time(field: str, text: str, now: float) -> float:
    try:
        return parse_time(text, now)
    except UsageError as error:
        raise RefusedError(field, str(error)) from None


def _booking(request: WhatIfRequest, moment: Moment) -> Booking:
    now = int(moment.view.now)
    usual = Booking("", now, now + HOUR, Change())
    if request.maintenance:
        booked = {booking.id: booking for booking in moment.view.bookings}
        if request.maintenance not in booked:
            raise RefusedError("maintenance", f"no maintenance {request.maintenance!r} is booked")
        usual = booked[request.maintenance]
    start = _time("start", request.start, now) if request.start else usual.start
    try:
        length = parse_duration(request.duration) if request.duration else usual.end - usual.start
    except ValueError as error:
        raise RefusedError("duration", str(error)) from None
    end = _time("end", request.end, now) if request.end else start + length
    if request.until and not request.start:
        start, end = now, now + end - start
    if end <= max(start, now) or start < 0:
        raise RefusedError("end", "the window must end after it starts, and after now")
    return Booking(usual.id, start, end, request.change or usual.change)
