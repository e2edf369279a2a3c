"""The answer to a what-if. Loads and utilizations are upper estimates: see `traffic`."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

Outcome = Literal["safe", "unsafe", "unknown"]
Cause = Literal[
    "congestion",
    "isolation",
    "lagging",
    "stale",
    "short_history",
    "unknown_capacity",
    "unexplained",
    "unknown_routing",
    "displaced",
    "unanswerable",
]


class LinkLoad(BaseModel):
    """A utilization is null where the capacity or the load is unknown."""

    link: str
    first_at: datetime | None = Field(description="When it passes its limit, if it does")
    peak_utilization: float | None
    before_utilization: float | None = Field(description="The peak without the change")
    limit: float | None
    capacity_bps: float | None


class Curve(BaseModel):
    """Utilization at each step from `start`, without the change and with it."""

    link: str
    start: datetime
    before: list[float | None]
    after: list[float | None]


class MovedDemand(BaseModel):
    src: str
    dst: str
    bps: float
    added_latency_ms: float | None


class FurtherFailure(BaseModel):
    failure: str = Field(description="A circuit, a link or an SRLG")
    link: str | None = Field(description="The fullest of the links that it would load")
    peak_utilization: float | None
    cut_off_bps: float
    tried: int = Field(description="In a large network, only those that carry most")
    possible: int


class Window(BaseModel):
    start: datetime
    end: datetime
    verdict: Outcome
    peak_utilization: float | None = Field(description="Of the links that gain load")


class Verdict(BaseModel):
    verdict: Outcome
    reasons: list[str]
    causes: list[Cause] = Field(description="The reasons for not being safe, as codes")
    start: datetime
    end: datetime
    step_s: int
    model: str
    congested: list[LinkLoad] = Field([], description="Taken past their limit by the change")
    existing: list[LinkLoad] = Field([], description="Past their limit with or without it")
    hot: list[LinkLoad] = Field([], description="The fullest of the links that gain load")
    time_to_congestion_s: int | None = Field(None, description="From the window's start")
    at_risk_bps: float = Field(0, description="Dropped at full links, or left with no path")
    displaced_bps: float = Field(0, description="Edge traffic with no known other way")
    isolated: list[str] = []
    moved_bps: float = 0
    moved: list[MovedDemand] = Field([], description="The largest demands that change path")
    added_latency_ms: float | None = Field(None, description="The most that any demand gains")
    worst_failure: FurtherFailure | None = None
    overlapping: list[str] = Field([], description="Other bookings that were counted")


class Answer(Verdict):
    out: list[str] = Field([], description="The links that the change takes out")
    changed: list[LinkLoad] = Field([], description="All whose load or capacity changes")
    curves: list[Curve] = []
    windows: list[Window] = Field([], description="The safest first, when a range was searched")
