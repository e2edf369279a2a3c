"""The `whatif` command's options and its printed answer."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from forecaster.whatif.answer import Answer, LinkLoad
from forecaster.whatif.traffic import MOST_PAIRS
from ingest.errors import BadFileError
from ingest.files import cells
from ingest.files.table import Column, Spelling, Table
from linkcast.errors import UsageError
from linkcast.terminal import print_table
from linkcast.text import rfc3339
from linkcast.whatif import WhatIfRequest
from netmodel.rates import bit_rate
from netmodel.settings import format_duration

_COLUMNS = (
    Column("src", aliases=("source", "from")),
    Column("dst", aliases=("destination", "target", "to")),
    Column("bps", "rate", aliases=("rate", "traffic", "demand")),
)
_MOST_ROWS = 10


def request_from(options: Mapping[str, Any]) -> WhatIfRequest:
    try:
        return WhatIfRequest(**{name: v for name, v in options.items() if v is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(map(str, problem["loc"]))[:100]
        message = problem["msg"].removeprefix("Value error, ")
        raise UsageError(f"{place}: {message}" if place else message) from None


def values_by_name(assignments: list[str] | None) -> dict[str, float]:
    """From such as `a>b=100` or `a>b=40G`."""
    values = {}
    for assignment in assignments or ():
        name, _, text = assignment.rpartition("=")
        try:
            value = cells.rates(pl.Series([text]), 1, None, plain=True)[0]
        except cells.CellError:
            value = None
        if not name or value is None:
            raise UsageError(f"{assignment!r} is not a name and a value, like a>b=100 or a>b=40G")
        values[name] = value
    return values


def read_demands(path: Path, decimal: cells.DecimalMark | None) -> list[dict[str, Any]]:
    table = Table(path, _COLUMNS, Spelling(decimal=decimal))
    if not 0 < len(table) <= MOST_PAIRS:
        raise BadFileError(f"{path} has {len(table):,} demands: give 1 to {MOST_PAIRS:,}")
    frame = table.frame(_COLUMNS)
    if len(negative := (frame["bps"] < 0).arg_true()):
        raise BadFileError(f"{table.where(negative[0])}: a demand cannot be negative")
    return frame.to_dicts()


def print_answer(answer: Answer) -> None:
    title = f"{answer.verdict.upper()}: {_time(answer.start)} to {_time(answer.end)}"
    print_table(title, ("", ""), _summary(answer))
    header = ("Link", "Capacity", "Peak before", "Peak after", "Limit", "Past it from")
    hot = {load.link: load for load in (*answer.congested, *answer.hot)}.values()
    for title, loads in (("Links that gain load", hot), ("Congested anyway", answer.existing)):
        if loads:
            print_table(title, header, map(_link_row, loads))
    if answer.moved:
        rows = [
            (demand.src, demand.dst, bit_rate(demand.bps), _latency(demand.added_latency_ms))
            for demand in answer.moved[:_MOST_ROWS]
        ]
        print_table("Largest demands that move", ("From", "To", "Traffic", "Latency"), rows)
    if answer.windows:
        rows = [
            (
                _time(window.start),
                _time(window.end),
                window.verdict,
                _share(window.peak_utilization),
            )
            for window in answer.windows
        ]
        print_table("Safest windows", ("Start", "End", "Verdict", "Peak"), rows)


def _summary(answer: Answer) -> Iterator[tuple[str, str]]:
    yield "Why", "\n".join(answer.reasons)
    if (wait := answer.time_to_congestion_s) is not None:
        yield "Congests", f"{format_duration(wait)} into the window" if wait else "at once"
    if answer.isolated:
        yield "Isolated", ", ".join(answer.isolated)
    rates = answer.at_risk_bps, answer.displaced_bps, answer.moved_bps
    for name, bps in zip(("At risk", "Displaced", "Moved"), rates, strict=True):
        if bps:
            yield name, bit_rate(bps)
    if answer.added_latency_ms is not None:
        yield "Latency", f"up to {_latency(answer.added_latency_ms)}"
    if (further := answer.worst_failure) and (further.link or further.cut_off_bps):
        results = [
            further.cut_off_bps and f"cuts off {bit_rate(further.cut_off_bps)}",
            further.link and f"takes {further.link} to {_share(further.peak_utilization)}",
        ]
        told = " and ".join(result for result in results if result)
        yield "Worst further failure", f"{further.failure}, which {told}"
    if answer.overlapping:
        yield "Also booked", ", ".join(answer.overlapping)
    yield "Model", answer.model


def _link_row(load: LinkLoad) -> tuple[str, ...]:
    shares = load.before_utilization, load.peak_utilization, load.limit
    capacity = bit_rate(load.capacity_bps) if load.capacity_bps else "?"
    return load.link, capacity, *map(_share, shares), _time(load.first_at) if load.first_at else ""


def _share(value: float | None) -> str:
    return "?" if value is None else f"{value:.0%}"


def _latency(ms: float | None) -> str:
    return "?" if ms is None else f"{ms:+.1f} ms"


def _time(time: datetime) -> str:
    return rfc3339(time.timestamp())
