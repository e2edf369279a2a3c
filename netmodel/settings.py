"""What the settings of every package are built from."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MINUTE, HOUR, DAY = 60, 3600, 86_400
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}


def parse_duration(text: str) -> int:
    """Seconds in a duration such as `300s`, `5m`, `1h30m` or `14d`."""
    if not re.fullmatch(r"(\s*\d+\s*[dhms])+\s*", text):
        raise ValueError(f"{text!r} is not a duration: write it like 300s, 5m, 6h or 14d")
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)\s*([dhms])", text))


def format_duration(seconds: float) -> str:
    """The inverse of `parse_duration`, to the second."""
    left, parts = round(seconds), []
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


Duration = Annotated[int, BeforeValidator(_seconds), Field(ge=0)]
Period = Annotated[int, BeforeValidator(_seconds), Field(gt=0)]


class Section(BaseModel):
    """One table of the settings file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)
