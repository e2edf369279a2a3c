"""Settings of the congested-link model: the `[gic]` table."""

from pydantic import Field

from netmodel.settings import Section


class GicSettings(Section):
    effort: float = Field(1.0, gt=0, le=100)  # scales the number of training steps
    alert_from: float = Field(0.9, ge=0.6, le=1)  # the probability that fires within one round
