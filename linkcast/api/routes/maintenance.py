"""Booking and cancelling maintenance, by the same path as records from Kafka."""

from dataclasses import asdict
from typing import Any

import msgspec
from fastapi import APIRouter
from pydantic import ConfigDict, Field

from graphstore import browsing, runs
from ingest.batch import Batch
from ingest.errors import BadRecordError
from ingest.formats.native import MaintenanceRecord, add_maintenance
from linkcast.api.app import StoreReader
from linkcast.api.errors import FieldError
from linkcast.api.shapes import Page, Paged, Text, time_of
from linkcast.messages import Shape, Time
from linkcast.reader import Reader
from linkcast.text import parse_time, rfc3339
from netmodel.change import Booking, Change

router = APIRouter(prefix="/v1/maintenance", tags=["drains"])
Names = tuple[str, ...]
Amounts = dict[str, float]


class Work(Shape):
    """The fields of a native maintenance record."""

    model_config = ConfigDict(extra="forbid")

    id: str
    start: str
    """RFC 3339, `now` or `+2h`."""
    end: str
    links: Names = ()
    circuits: Names = ()
    nodes: Names = ()
    sites: Names = ()
    srlgs: Names = ()
    metrics: Amounts = Field(default={})
    capacities: Amounts = Field(default={})
    one_way: bool = False


class Booked(Work):
    start: Time
    end: Time
    verdict: dict[str, Any] | None
    """The last `verdicts` message about it; null until it is checked as it now stands."""


def _booked(booking: Booking, verdict: dict[str, Any] | None) -> Booked:
    start, end = rfc3339(booking.start), rfc3339(booking.end)
    return Booked(id=booking.id, start=start, end=end, verdict=verdict, **asdict(booking.change))


def _record(reader: Reader, fields: dict[str, Any]) -> Booking | None:
    """Store it, and return the booking of that id as it then stands."""
    batch = Batch(reader.store, reader.settings.ingest)
    batch.arrival = reader.clock()
    try:
        record = msgspec.convert(fields | {"time": batch.arrival}, MaintenanceRecord)
        add_maintenance(record, batch)
    except msgspec.ValidationError as error:
        message, _, path = str(error).partition(" - at ")
        field = next((name for name in fields if f"$.{name}" in path), "id")
        raise FieldError(field, message) from None
    except BadRecordError as error:
        raise FieldError("links", str(error)) from None
    batch.commit()
    with reader.moment() as moment:
        return next((b for b in moment.view.bookings if b.id == record.id), None)


def _overruled() -> FieldError:
    return FieldError("id", "a record from Kafka with a later time overrules this one", 409)


@router.get("")
def bookings(reader: StoreReader, paging: Paged, past: bool = False) -> Page[Booked]:
    """Those that have not ended, or with `past` all, by start."""
    with reader.moment() as moment, reader.store.engine.connect() as connection:
        verdicts = runs.states(connection).get("verdicts", {}).get("latest", {})
        changed_at = browsing.bookings_changed_at(connection)
        wanted = [b for b in moment.view.bookings if past or b.end > moment.view.now]
    # A verdict says nothing about a booking that has changed since.
    current = {
        name: verdict
        for name, verdict in verdicts.items()
        if changed_at.get(name, 0) < parse_time(verdict["checked_at"], 0)
    }
    return Page[Booked].cut([_booked(b, current.get(b.id)) for b in wanted], paging)


@router.post("", status_code=201)
def book(reader: StoreReader, work: Work, replace: bool = False) -> Booked:
    """Forecasts follow it from the next run, and it is rechecked as it approaches."""
    with reader.moment() as moment:
        now, topology = moment.view.now, moment.view.topology
        start, end = time_of("start", work.start, now), time_of("end", work.end, now)
        if end <= max(start, now):
            raise FieldError("end", "must be after `start`, and in the future")
        change = work.model_dump(exclude={"id", "start", "end"}, exclude_defaults=True)
        for field, names in change.items():
            if unknown := Change(**{field: names}).unknown_names(topology):
                raise FieldError(field, f"the topology has no {', '.join(unknown[:10])}")
        if not replace and any(b.id == work.id and b.end > now for b in moment.view.bookings):
            raise FieldError("id", "is booked already: choose another, or ask to replace it", 409)
        booking = _record(reader, {"id": work.id, "start": start, "end": end, **change})
    if not booking or (booking.start, booking.end) != (start, end):
        raise _overruled()
    return _booked(booking, None)


@router.delete("", status_code=204)
def cancel(reader: StoreReader, id: Text) -> None:
    with reader.moment() as moment:
        if all(booking.id != id for booking in moment.view.bookings):
            raise FieldError("id", f"nothing is booked as {id!r}", 404)
        if _record(reader, {"id": id, "cancelled": True}):
            raise _overruled()
