"""Times as messages spell them."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

Time = Annotated[datetime, Meta(tz=True)] | float


def epoch(time: datetime | float) -> float:
    """Seconds. A number's unit (s, ms, us or ns) shows in its size, for any time since 1974."""
    if isinstance(time, datetime):
        return time.timestamp()
    if time < 1e11:
        return time
    return time / (1e3 if time < 1e14 else 1e6 if time < 1e17 else 1e9)
