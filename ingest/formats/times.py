"""Times as messages spell them."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

Time = Annotated[datetime, Meta(tz=True)] | float


def epoch(time: datetime | float) -> float:
    """Seconds. A number's unit (s, ms, us or ns) shows in its size, for any time since 1974."""
    if isinstance(time, datetime):
        return time.timestamp()
    size = float(time)  # comparing a large integer with a float is slow
    return size if size < 1e11 else size / (1e3 if size < 1e14 else 1e6 if size < 1e17 else 1e9)
