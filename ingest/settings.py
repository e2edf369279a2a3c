"""Settings of ingest: the `[ingest]` table and each of `[[sources]]`."""

from zoneinfo import ZoneInfo

from pydantic import Field, PositiveFloat

from netmodel.settings import DAY, MINUTE, Duration, Period, Section


class Source(Section):
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    format: str
    # One packet in how many, whatever records say. By exporter, or `exporter#ifIndex`.
    sampling_rates: dict[str, PositiveFloat] = Field(default_factory=dict)
    sampling_rate: PositiveFloat | None = None  # for records that state none
    timezone: ZoneInfo | None = None  # of pmacct's times; default: told from their arrival
    history: Period | None = None  # pmacct's `kafka_history`; default: told from its stamps


class IngestSettings(Section):
    # A record's time is judged against its arrival.
    max_ahead: Duration = 15 * MINUTE
    max_age: Period = 365 * DAY
    max_skew: Period = 15 * MINUTE  # between a flow's end and its collection
    max_message_bytes: int = Field(8_000_000, gt=0)
    max_series: int = Field(200_000, gt=0)
