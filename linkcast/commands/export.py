from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from linkcast.commands import Config, prepare

if TYPE_CHECKING:
    from collections.abc import Iterator

    import polars as pl

    from graphstore.database import Store
    from linkcast.settings import Settings


def command(
    what: Annotated[
        Literal["loads", "demands", "forecasts", "topology", "nodes"], typer.Argument()
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", dir_okay=False, help="A file ending in .csv or .parquet.")
    ],
    config: Config = None,
    since: Annotated[
        str | None, typer.Option(help="Such as -7d. With it, forecasts are those kept since then.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Such as 2026-01-31T22:00Z.")] = None,
    at: Annotated[str | None, typer.Option(help="Topology and nodes as of this time.")] = None,
    known_at: Annotated[
        str | None, typer.Option(help="Topology and nodes by only what was known at this time.")
    ] = None,
) -> None:
    """Write loads, demands, forecasts or the topology as CSV or Parquet."""
    import time

    from graphstore.topology import topology_at
    from ingest.files.writing import write_table
    from linkcast import exporting
    from linkcast.connect import connect
    from linkcast.errors import UsageError
    from linkcast.text import parse_time

    settings, now = prepare(config), time.time()
    start, end = parse_time(since, now) if since else 0, parse_time(until or "now", now)
    is_network = what in ("topology", "nodes")
    if (since or until) if is_network else (at or known_at):
        raise UsageError(
            "topology and nodes take --at and --known-at; the rest --since and --until"
        )
    if out.suffix.lower() not in (".csv", ".parquet", ""):
        raise UsageError("--out must end in .csv or .parquet")
    if start >= end:
        raise UsageError("--since must be before --until")
    with connect(settings) as store:
        if is_network:
            with store.engine.connect() as connection:
                times = (parse_time(text or "now", now) for text in (at or known_at, known_at))
                topology = topology_at(connection, *times)
            frames = iter([(exporting.links if what == "topology" else exporting.nodes)(topology)])
        elif what == "forecasts":
            frames = _forecasts(store, settings, (start, end) if since or until else None)
        else:
            frames = _history(store, what, start, end)
        rows = write_table(out, _with_progress(frames, what))
    typer.echo(f"Wrote {rows:,} rows to {out}", err=True)


def _history(store: "Store", what: str, start: float, end: float) -> "Iterator[pl.DataFrame]":
    import time

    from graphstore.series import inbox
    from linkcast import exporting

    inbox.fold(store, time.time())
    return (exporting.loads if what == "loads" else exporting.demands)(store, start, end)


def _forecasts(
    store: "Store", settings: "Settings", span: tuple[float, float] | None
) -> "Iterator[pl.DataFrame]":
    """Those kept from this span, or else one made now, which needs no daemon."""
    from graphstore import forecasts, runs
    from linkcast import exporting

    with store.engine.connect() as connection:
        states = runs.states(connection)
        found = forecasts.kept(connection, span[0] - 1, span[1]) if span else []
    if not span:
        from linkcast.jobs.forecast import issue
        from linkcast.reader import Reader

        with Reader(store, settings).moment() as moment:
            found = [issue(moment, states)] if moment.view.load_join.origins else []
    return (exporting.forecast(stored, store.step) for stored in found)


def _with_progress(frames: "Iterator[pl.DataFrame]", what: str) -> "Iterator[pl.DataFrame]":
    """Fails on having no rows, so that an empty file never replaces a good one."""
    from linkcast.errors import UsageError
    from linkcast.terminal import show_progress

    rows = 0
    with show_progress(None) as update:
        for frame in filter(len, frames):
            rows += len(frame)
            update(rows, f"{rows:,} rows")
            yield frame
    if not rows:
        raise UsageError(f"found no {what} for that time: see `linkcast status`")
