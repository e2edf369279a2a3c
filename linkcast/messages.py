"""The messages that linkcast publishes. `linkcast schemas` and the API describe them from here."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from forecaster.whatif import answer

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Probability = Annotated[float, Field(ge=0, le=1)]
AlertKind = Literal[
    "congestion_measured",
    "congestion_diagnosed",
    "congestion_forecast",
    "maintenance_unsafe",
    "model_drift",
    "telemetry_stale",
]


class Shape(BaseModel):
    """The string under a field is its description."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Envelope(Shape):
    id: str
    """The same on a repeat: delivery is at least once."""
    seq: int
    """Rises for each key."""
    version: Literal[1] = Field(alias="schema")
    issued_at: Time
    """The clock when its run began."""
    degraded: bool = False
    """Ingest had not caught up, so the latest telemetry may be missing from it."""


class Alert(Shape):
    """Sent once when it fires and once when it resolves, keyed by its identity."""

    alert: AlertKind
    state: Literal["firing", "resolved"]
    severity: str
    started_at: Time
    resolved_at: Time | None = None
    labels: dict[str, str]
    """What it is about. They are fixed for its life."""
    summary: str
    evidence: dict[str, Any]
    """The figures behind it, as they were when it fired."""


class Forecast(Shape):
    """The load offered to one link, through booked maintenance. It can pass capacity."""

    link: str
    start: Time
    """The first bin."""
    step_s: int
    model: str
    bps: list[float]
    quantiles: dict[Literal["0.1", "0.9", "0.99"], list[float]]


class SuspectLink(Shape):
    link: str
    probability: Probability


class SuspectNode(Shape):
    node: str
    probability: Probability


class ProbeResult(Shape):
    src: str
    dst: str
    path: list[str]
    """Empty where the probe followed the routing."""
    round_trip: bool
    sent: int
    received: int


class Incident(Shape):
    """One thing that is wrong: a node, or else one of `links`."""

    links: list[str]
    node: str | None
    probability: Probability
    cause: Literal["congestion", "faulty_link", "icmp_policing"]
    loss: Probability
    """The estimated share of packets lost there."""
    probes: list[ProbeResult]
    """The evidence: the probes across it that lost most."""


class Diagnosis(Shape):
    """Where the probes of one round were lost. Also sent when all is well."""

    time: Time
    """The start of the round."""
    model: str
    links: list[SuspectLink]
    nodes: list[SuspectNode]
    groups: list[list[str]]
    """Links that the probes cannot tell apart."""
    incidents: list[Incident]


class Verdict(answer.Verdict):
    """Whether a booked window is safe, sent again as it approaches."""

    maintenance: str


class LinkChange(Shape):
    src: str
    dst: str
    links: list[str]
    """The topology's links from `src` to `dst`, up or down."""
    probability: Probability


class LinkPredictions(Shape):
    """The links likely to drop or appear within the horizon, likeliest first."""

    time: Time
    horizon_s: int
    model: str
    drops: list[LinkChange]
    appearances: list[LinkChange]


class Errors(Shape):
    """Absolute percentage errors, as fractions."""

    points: int
    p90_ape: float
    p90_under: float
    """Over the points forecast too low."""
    p90_over: float
    """Over the points forecast too high."""
    under_share: Probability


class Compared(Errors):
    coverage: Probability
    """The share of actuals at or below the 0.9 quantile."""
    baseline: Errors


class AtLead(Compared):
    lead_s: float
    """For forecasts up to this far ahead, and further than the entry before."""


class Scores(Compared):
    """How far forecasts were from what happened, over a rolling window."""

    model: str
    window_s: int
    by_lead: list[AtLead]
    drift: bool


STREAMS: dict[str, type[BaseModel]] = {
    "alerts": Alert,
    "forecasts": Forecast,
    "diagnoses": Diagnosis,
    "link-predictions": LinkPredictions,
    "verdicts": Verdict,
    "scores": Scores,
}
