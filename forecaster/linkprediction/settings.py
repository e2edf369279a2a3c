"""Settings of the link-prediction job: the `[link_prediction]` table."""

from pydantic import Field

from netmodel.settings import HOUR, MINUTE, Period, Section


class LinkPredictionSettings(Section):
    enabled: bool = False
    horizon: Period = Field(15 * MINUTE, le=12 * HOUR)
    listed_from: float = Field(0.1, ge=0, le=1)  # the least probability that is published
