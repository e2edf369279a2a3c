"""The steps of an import, from files and from Prometheus."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from graphstore import facts
from graphstore.database import Store
from graphstore.series import backfill
from ingest.files.contents import Contents, Hints
from ingest.files.rates import days_of, merged, shift_to
from ingest.files.reading import read_files
from linkcast.errors import UsageError
from linkcast.importing.history import HistoryImport, check_span
from linkcast.importing.network import NetworkImport, identity_from
from linkcast.settings import Settings
from linkcast.terminal import show_progress
from linkcast.text import rfc3339
from netmodel.settings import HOUR, format_duration

_CHUNK = 6 * HOUR  # of one query: at 15 s, 2,000 ports stay far below the server's sample limit


@dataclass(frozen=True)
class Options:
    hints: Hints = field(default_factory=Hints)
    dry_run: bool = False
    replace: bool = False  # first delete all history that was imported before
    shift_to_now: bool = False
    retire: bool | None = None
    capacity: float | None = None
    at: float | None = None


def import_files(
    store: Store,
    settings: Settings,
    files: Sequence[tuple[str, bool]],
    options: Options,
    now: float,
) -> None:
    # 1. Read and check everything, so that a bad file changes nothing.
    with store.engine.connect() as connection:
        stored = facts.read(connection)
    network = NetworkImport(store, stored, options.at or now, now, options.retire, options.capacity)
    with show_progress(len(files)) as update:
        contents = read_files(files, options.hints, network.identity_with, update)
    shift = _shift(contents, options, settings, now)
    wholes = merged([rates.shifted(shift) for rates in contents.rates] if shift else contents.rates)
    contents.rates.clear()
    identity = network.identity_with(contents) if wholes else identity_from(())
    history = HistoryImport(store, settings, identity, now, options.dry_run)
    history.check(wholes)
    # 2. The network, in one transaction.
    network.apply(contents, shift, options.dry_run)
    # 3. The history, a day at a time.
    measured = any(rates.measure != backfill.DEMANDS for rates in wholes)
    if wholes:
        history.make_way(options.replace, measured)
    unmeasured = bool(wholes) and not measured and not history.has_loads()
    routing = unmeasured and bool(identity.topology.links)
    with show_progress(sum(len(days_of(rates, store.step)) for rates in wholes)) as update:
        days = (day for rates in wholes for day in history.write(rates, routing))
        for done, day in enumerate(days, 1):
            update(done, f"storing {rfc3339(day)[:10]}")
    if shift:
        contents.note(
            f"moved every time {'on' if shift > 0 else 'back'} by {format_duration(abs(shift))}"
        )
    if unmeasured and not routing:
        contents.note("there are no loads to forecast: import those, or this again with its links")
    _finish(history, contents.notes, options)


def import_prometheus(
    store: Store,
    settings: Settings,
    url: str,
    query: str | None,
    selectors: dict[str, str],
    span: tuple[float, float],
    options: Options,
    now: float,
) -> None:
    """A `query` gives rates. Without one, `selectors` choose the octet counters of each measure."""
    from ingest.files.prometheus import COUNTERS, prometheus_at

    step, hints = store.step, options.hints
    check_span(*span)
    start, end = (int(min(time, now) // step * step) for time in span)
    if start >= end:
        raise UsageError("--since must be at least one step before --until, and in the past")
    with store.engine.connect() as connection:
        identity = identity_from(facts.read(connection))
    history = HistoryImport(store, settings, identity, now, options.dry_run)
    chunk = settings.bins(_CHUNK) * step
    ends = range(end, start, -chunk)
    with (
        prometheus_at(url, os.environ.get("PROMETHEUS_TOKEN"), step) as server,
        show_progress(len(ends)) as update,
    ):
        for done, until in enumerate(ends):
            update(done, f"fetching {rfc3339(until)}")
            part = max(start, until - chunk), until
            if query:
                measure = backfill.DEMANDS if hints.kind == "demands" else backfill.LOADS
                found = [server.queried_rates(query, hints.unit or 1, measure, *part)]
            else:
                chosen = (selectors or COUNTERS).items()
                found = [server.counter_rates(text, measure, *part) for measure, text in chosen]
            history.check(wholes := merged(found))
            if wholes and history.is_empty:
                history.make_way(options.replace, hints.kind != "demands")
            for rates in wholes:
                list(history.write(rates))
    notes = [f"{server.name} warns: {warning!r}" for warning in sorted(server.warnings)[:5]]
    if server.unnamed:
        labels = "src and dst" if hints.kind == "demands" else "link, or instance and ifName"
        notes += [
            f"left out {len(server.unnamed):,} series without the labels {labels}, "
            f"such as {min(server.unnamed)}"
        ]
    if history.is_empty:
        asked = query or " or ".join((selectors or COUNTERS).values())
        nothing = f"{server.name} has no rates of {asked} from {rfc3339(start)} to {rfc3339(end)}"
        raise UsageError("; ".join([nothing, *(notes or ["see --out-counter and --query"])]))
    _finish(history, notes, options)


def _shift(contents: Contents, options: Options, settings: Settings, now: float) -> int:
    times = [rates.time for rates in contents.rates]
    times += [seen["time"].to_numpy() for seen in contents.contacts]
    if not (times := [part for part in times if len(part)]):
        return 0
    if options.shift_to_now:
        return shift_to(now, np.concatenate(times), settings.step)
    if (last := max(part.max() for part in times)) > now + settings.ingest.max_ahead:
        raise UsageError(
            f"the history runs to {rfc3339(last)}, which is in the future: "
            "if its times are local, give --timezone"
        )
    return 0


def _finish(history: HistoryImport, notes: Iterable[str], options: Options) -> None:
    for line in history.report():
        print(line)
    for note in (*notes, *history.advice()):
        print(f"Note: {note}")
    if options.dry_run:
        print("This was a dry run: nothing was stored.")
