"""What the store knew at one moment, as messages that a recording can carry and a replay restore.

Each is MessagePack on the topic `linkcast.state`. A recording starts with a `Knowledge`. Then come
the records that arrived in the lead-in, which rebuild the newest bins as they then stood, and then
the `Values` of the history before it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from graphstore import alerts, facts, models, runs
from graphstore.database import Lock, Store, lock
from graphstore.series import bins, catalog, inbox
from graphstore.view import stored_views
from ingest.errors import BadFileError
from ingest.recording import Message
from linkcast.settings import Settings
from netmodel.settings import HOUR

TOPIC = "linkcast.state"


class Knowledge(msgspec.Struct, tag="knowledge-1"):
    facts: list[facts.Fact]
    alerts: list[alerts.Alert]
    models: list[tuple[models.ModelVersion, bytes | None]]
    calibration: list[list[float]] | None


class Values(msgspec.Struct, tag="values-1"):
    names: list[catalog.SeriesName]  # all of one measure
    start: int
    step: int
    values: bytes  # little-endian float32 [bin, series]


def lead_in(settings: Settings, time: float) -> int:
    """The time from which records are replayed: longer ago than any exporter's timeout."""
    return int((time - max(HOUR, 4 * settings.step)) // settings.step * settings.step)


def with_state(
    store: Store, settings: Settings, time: float, records: Iterable[Message]
) -> Iterator[Message]:
    """`records`, which begin at `lead_in`, with the state as of `time` put among them."""

    def message(part: Knowledge | Values) -> Message:
        return Message(TOPIC, int(1000 * time), None, msgspec.msgpack.encode(part))

    first = lead_in(settings, time)
    yield message(_knowledge(store, time))
    later = iter(records)
    for record in later:
        if record.timestamp >= 1000 * time:
            later = chain([record], later)
            break
        yield record
    yield from map(message, _history(store, first - settings.view_span, first))
    yield from later


def _knowledge(store: Store, time: float) -> Knowledge:
    with store.snapshot() as connection:
        open_then = [a for a in alerts.read(connection, time) if a.started_at < time]
        trained = [m for m in models.versions(connection) if m.boundary < time and m.trained_until]
        chosen = sorted((m for m in trained if m.pinned or m.status == "promoted"), key=_is_pinned)
        serving = {model.kind: model for model in chosen}.values()
        return Knowledge(
            facts.read(connection, known_at=time),
            [replace(alert, calm_since=None, resolved_at=None) for alert in open_then],
            [(m, models.weights(connection, m) if m in serving else None) for m in trained],
            runs.states(connection).get("score", {}).get("stretch"),
        )


def _is_pinned(model: models.ModelVersion) -> bool:
    return model.pinned


def _history(store: Store, since: int, until: int) -> Iterator[Values]:
    for view, start, end in stored_views(store, since, until):
        for grid in view.window.grids.values():
            if (values := grid.between(start, end)).size:
                yield Values(list(grid.names), start, grid.step, values.astype("<f4").tobytes())


def restore(store: Store, message: Message) -> None:
    try:
        part: Any = msgspec.msgpack.decode(message.value or b"", type=Knowledge | Values)
    except msgspec.DecodeError as error:
        raise BadFileError(f"the state in this recording cannot be read: {error}") from error
    inbox.fold(store, message.timestamp / 1000)
    with store.engine.begin() as connection:
        if isinstance(part, Knowledge):
            facts.append(connection, part.facts)
            alerts.save(connection, part.alerts)
            for version, weights in part.models:
                models.restore(connection, version, weights)
            if part.calibration:
                runs.save_state(connection, "score", {"stretch": part.calibration})
            return
        if part.step not in (store.step, store.probe_round):
            raise BadFileError(f'this recording holds history in steps of "{part.step}s": set step')
        series, measure = np.array(catalog.register(connection, part.names)), part.names[0].measure
        values = np.frombuffer(part.values, "<f4").reshape(-1, len(series))
        lock(connection, Lock.BINS)
        bins.append(
            connection,
            [
                bins.Row(
                    measure, part.start + index * part.step, "replace", series[seen], row[seen]
                )
                for index, row in enumerate(values)
                if (seen := np.isfinite(row)).any()
            ],
        )
