"""What is asked, and of what state of affairs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from numpy.typing import ArrayLike

from forecaster import calibration
from forecaster.inference.survey import Survey
from forecaster.pipeline import Outlook
from netmodel.change import Booking, Change
from netmodel.limits import CongestionSettings
from netmodel.settings import DAY, format_duration

_FURTHEST = 14 * DAY  # ahead of now, by which a window must end


class QuestionError(ValueError):
    """A question that cannot be answered as it is put. `field` is the part at fault."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Demand(NamedTuple):
    """Between two nodes or sites."""

    src: str
    dst: str
    bps: float


@dataclass(frozen=True)
class Question:
    """`booking` stands in for any that is booked under its id.

    `growth` multiplies all traffic, and a `matrix` replaces the forecast of the core's.
    """

    booking: Booking
    growth: float = 1.0
    matrix: tuple[Demand, ...] | None = None

    @property
    def only_traffic(self) -> bool:
        """With no change to the network, it is the traffic that is on trial."""
        return self.booking.change == Change(one_way=self.booking.change.one_way)


@dataclass(frozen=True, eq=False)
class Situation:
    outlook: Outlook
    limits: CongestionSettings = field(default_factory=CongestionSettings)
    stale_bins: int = 4
    lagging: bool = False  # ingest has not caught up
    stretch: ArrayLike = field(default_factory=calibration.neutral)
    model: str = "baseline"

    @property
    def survey(self) -> Survey:
        return self.outlook.scenarios.survey

    @property
    def now(self) -> int:
        return self.survey.history.loads.end

    @property
    def step(self) -> int:
        return self.survey.history.loads.step

    def check_reach(self, field: str, time: float) -> None:
        # `now` is the last bin's end, up to two steps behind the clock.
        if time > self.now + _FURTHEST + 2 * self.step:
            limit = format_duration(_FURTHEST)
            raise QuestionError(field, f"too far ahead: a window must end within {limit} of now")
