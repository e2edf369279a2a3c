"""Rates as people read them."""


def bit_rate(bps: float) -> str:
    """Such as `42.1 Gbit/s`."""
    for prefix in ("", "k", "M", "G"):
        if abs(bps) < 999.5:
            return f"{bps:.3g} {prefix}bit/s"
        bps /= 1000
    return f"{bps:.3g} Tbit/s"
