"""Times as messages and people read them."""

from datetime import UTC, datetime

from linkcast.errors import UsageError
from netmodel.settings import parse_duration


def rfc3339(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_time(text: str, now: float) -> float:
    """Epoch seconds from `now`, a distance from it such as `-2h`, or RFC 3339 (UTC if no zone)."""
    text = text.strip()
    if text == "now":
        return now
    try:
        if text.startswith(("+", "-")):
            return now + int(f"{text[0]}1") * parse_duration(text[1:])
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"{text!r} is not a time: write 2026-01-31T22:00Z, now or -2h") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
