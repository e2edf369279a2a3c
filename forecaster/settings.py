"""Settings of the RGCN forecaster: the `[rgcn]` table."""

from pydantic import Field

from netmodel.settings import DAY, Period, Section


class RgcnSettings(Section):
    effort: float = Field(1.0, gt=0, le=100)  # scales the number of training steps
    block: Period = Field(DAY, le=DAY)  # forecast at once, before the window slides over it
    idle_bps: float = Field(1e6, ge=0)  # the point forecast aims at the loads above this
