"""Settings of ingest: the `[ingest]` table and each of `[[sources]]`."""

from pydantic import Field

from netmodel.settings import DAY, MINUTE, Duration, Period, Section


class Source(Section):
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    format: str


class IngestSettings(Section):
    # A record's time is judged against its arrival.
    max_ahead: Duration = 15 * MINUTE
    max_age: Period = 365 * DAY
    max_message_bytes: int = Field(8_000_000, gt=0)
    max_series: int = Field(200_000, gt=0)
