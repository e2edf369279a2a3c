"""Times and rates as messages and people read them."""

from datetime import UTC, datetime


def rfc3339(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def bit_rate(bps: float) -> str:
    """Such as `42.1 Gbit/s`."""
    for prefix in ("", "k", "M", "G"):
        if abs(bps) < 999.5:
            return f"{bps:.3g} {prefix}bit/s"
        bps /= 1000
    return f"{bps:.3g} Tbit/s"
