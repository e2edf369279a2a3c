"""What the routes share: paging, parameters, and numbers as JSON holds them."""

import math
from collections.abc import Sequence
from typing import Annotated, Generic, Self, TypeVar

import numpy as np
from fastapi import Depends, Query
from numpy.typing import ArrayLike

from linkcast.api.errors import FieldError
from linkcast.errors import UsageError
from linkcast.jobs.run import Moment
from linkcast.messages import Shape, Time
from linkcast.text import parse_time
from netmodel.settings import parse_duration

Item = TypeVar("Item")
Text = Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]*$")]
Span = Annotated[Text, Query(description="How far back, such as `6h`")]
Values = list[float | None]


class Paging:
    def __init__(
        self,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> None:
        self.limit, self.offset = limit, offset


Paged = Annotated[Paging, Depends()]


class Page(Shape, Generic[Item]):
    items: list[Item]
    total: int
    next_offset: int | None
    """The `offset` of the next page; null on the last."""

    @classmethod
    def of(cls, items: Sequence[Item], total: int, paging: Paging, **more: object) -> Self:
        end = paging.offset + len(items)
        following = end if items and end < total else None
        return cls(items=list(items), total=total, next_offset=following, **more)

    @classmethod
    def cut(cls, everything: Sequence[Item], paging: Paging, **more: object) -> Self:
        items = everything[paging.offset : paging.offset + paging.limit]
        return cls.of(items, len(everything), paging, **more)


class Binned(Shape):
    """Lists with a value for each bin from `start` on. Null is a gap."""

    start: Time
    step_s: int


def numbers(values: ArrayLike, digits: int = 0) -> Values:
    """Rounded, with None for what is unknown or infinite."""
    rounded = np.asarray(values, np.float64).round(digits).tolist()
    return [value if math.isfinite(value) else None for value in rounded]


def time_of(field: str, text: str, now: float) -> float:
    try:
        time = parse_time(text, now)
    except (UsageError, OverflowError) as error:
        raise FieldError(field, str(error)) from None
    if not 0 < time < 1e11:
        raise FieldError(field, "must lie between the years 1970 and 5000")
    return time


def duration_of(field: str, text: str, longest: int) -> int:
    try:
        return min(parse_duration(text), longest)
    except ValueError as error:
        raise FieldError(field, str(error)) from None


def span_start(moment: Moment, span: str) -> int:
    reach = moment.settings.bins(duration_of("span", span, moment.view.span))
    return max(moment.history_start, moment.boundary - max(1, reach) * moment.settings.step)
