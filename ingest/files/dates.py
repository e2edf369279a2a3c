"""Columns of times, as epoch seconds."""

from typing import Literal

import polars as pl

from ingest.files.cells import CellError, refuse, tidy

DateOrder = Literal["day-first", "month-first"]

_EARLIEST, _LATEST = 631_152_000, 4_102_444_800  # 1990 and 2100
_NOT_A_TIME = "is not a time: write it like 2026-01-31T22:00:00Z, or as seconds since 1970"
_PARTS = (
    r"(?i)^(?<date>.+?)(?:(?:T|,?\s+)(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:[.,]\d+)?))?\s*(?<half>[ap]m)?"
    r"\s*(?<zone>Z|UTC|GMT|(?:UTC|GMT)?(?<sign>[+-])(?<hours>[01]\d):?(?<minutes>[0-5]\d)?)?)?$"
)
_ORDERS: dict[DateOrder, str] = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}


def times(cells: pl.Series, order: DateOrder | None, zone: str) -> pl.Series:
    """`zone` applies to times that name none."""
    if cells.dtype == pl.Date:
        cells = cells.cast(pl.Datetime)
    if isinstance(cells.dtype, pl.Datetime):
        seconds = cells.dt.epoch("us") / 1e6 if cells.dtype.time_zone else _local(cells, zone)
    elif cells.dtype.is_numeric():
        seconds = _epochs(cells.cast(pl.Float64))
    else:
        seconds = _written(cells.cast(pl.String), order, zone)
    refuse(~seconds.is_between(_EARLIEST, _LATEST), "is not a time from 1990 to 2100")
    return seconds


def _epochs(numbers: pl.Series) -> pl.Series:
    refuse(
        numbers.is_between(20_000, 80_000),
        "looks like a spreadsheet's day number: format the column as dates and save it again",
    )
    unit = 1000.0 ** sum((numbers >= size).cast(pl.Float64) for size in (1e11, 1e14, 1e17))
    return numbers / unit


def _written(cells: pl.Series, order: DateOrder | None, zone: str) -> pl.Series:
    """Each distinct text is read once, since a long table repeats its times for every link."""
    distinct = cells.unique(maintain_order=True).drop_nulls()
    try:
        seconds = _parse(tidy(distinct).replace("", None), order, zone)
    except CellError as error:
        raise CellError((cells == distinct[error.row]).arg_true()[0], str(error)) from None
    return cells.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64)


def _parse(text: pl.Series, order: DateOrder | None, zone: str) -> pl.Series:
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return _epochs(numbers)
    parts = text.str.extract_groups(_PARTS).struct.unnest()

    def part(name: str) -> pl.Series:
        return parts[name].str.replace(",", ".").cast(pl.Float64).fill_null(0)

    hour, half = part("hour"), parts["half"].str.to_lowercase()
    hour = (hour % 12 + 12 * (half == "pm").cast(pl.Float64)).zip_with(half.is_not_null(), hour)
    days = _dates(parts["date"].set(numbers.is_not_null(), None), order).cast(pl.Float64)
    clock = days * 86_400 + hour * 3600 + part("minute") * 60 + part("second")
    offset = part("hours") * 3600 + part("minutes") * 60
    seconds = clock - (-offset).zip_with((parts["sign"] == "-").fill_null(False), offset)
    zoned = parts["zone"].is_not_null()
    naive = (clock.set(zoned, None) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    seconds = seconds.zip_with(zoned, _local(naive, zone))
    seconds = seconds.zip_with(numbers.is_null(), _epochs(numbers))
    refuse(seconds.is_null() & text.is_not_null(), _NOT_A_TIME)
    return seconds


def _dates(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """Days since 1970. The order of day and month is given, or else proved by a day past 12."""
    text = text.str.replace_all(r"[\s/.,-]+", "-")
    short = text.str.contains(r"^\d\d?-\d\d?-\d\d$")
    if order is None:
        refuse(short, "has a two-digit year: give --dates day-first or month-first")
    text = text.str.replace(r"^(\d\d?-(?:\d\d?|[A-Za-z]+))-(\d\d)$", "${1}-20${2}")

    def read(shape: str, layout: str) -> pl.Series:
        return text.str.extract(f"^({shape})$").str.to_date(layout, strict=False).to_physical()

    numeric = {name: read(r"\d\d?-\d\d?-\d{4}", layout) for name, layout in _ORDERS.items()}
    if order is None:
        by_day, by_month = numeric.values()
        telling = (by_day.is_null() != by_month.is_null()).arg_true()
        if not len(telling):
            message = "may have the day or the month first: give --dates day-first or month-first"
            refuse(by_day != by_month, message)
        order = "month-first" if len(telling) and by_day[telling[0]] is None else "day-first"
    either = numeric["day-first"].is_not_null() | numeric["month-first"].is_not_null()
    refuse(either & numeric[order].is_null(), f"is not {order}, as this column's dates are")
    spellings = (
        read(r"\d{4}-\d\d?-\d\d?", "%Y-%m-%d"),
        read(r"\d\d?-[A-Za-z]+-\d{4}", "%d-%B-%Y"),
        read(r"[A-Za-z]+-\d\d?-\d{4}", "%B-%d-%Y"),
    )
    return pl.select(pl.coalesce(numeric[order], *spellings)).to_series()


def _local(naive: pl.Series, zone: str) -> pl.Series:
    zoned = naive.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    refuse(
        zoned.is_null() & naive.is_not_null(),
        f"falls in a change of the clocks in {zone}: give it an offset, or remove that hour",
    )
    return zoned.dt.epoch("us") / 1e6
