from typing import Annotated, Literal

import typer

from linkcast.commands import Config, prepare


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Files, folders, a name like topohub:sndlib/polska, or a Prometheus address.",
        ),
    ],
    config: Config = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the outcome, and store nothing.")
    ] = False,
    shift_to_now: Annotated[
        bool,
        typer.Option("--shift-to-now", help="Move old history so that it ends at the present."),
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="First delete all history that was imported before.")
    ] = False,
    kind: Annotated[
        Literal["loads", "demands", "contacts"] | None,
        typer.Option("--as", help="What a table with times holds, where it does not show."),
    ] = None,
    unit: Annotated[
        str | None, typer.Option(help="Of rates that name none, such as Mbit/s.")
    ] = None,
    timezone: Annotated[str, typer.Option(help="Of times that name none.")] = "UTC",
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2026.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")
    ] = None,
    retire: Annotated[
        bool | None,
        typer.Option(
            help="Retire imported links and prefixes that the files lack. "
            "By default, unless that is most of them.",
            show_default=False,
        ),
    ] = None,
    capacity: Annotated[
        str | None, typer.Option(help="For links that have none, such as 100G.")
    ] = None,
    at: Annotated[str, typer.Option(help="Since when the topology has held.")] = "now",
    since: Annotated[
        str | None, typer.Option(help="Prometheus: such as -30d. By default, training.window ago.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Prometheus: by default, now.")] = None,
    out_counter: Annotated[
        str | None,
        typer.Option(help="Prometheus: a selector of octets sent, if not ifHCOutOctets."),
    ] = None,
    in_counter: Annotated[
        str | None,
        typer.Option(help="Prometheus: a selector of octets received, if not ifHCInOctets."),
    ] = None,
    query: Annotated[
        str | None, typer.Option(help="Prometheus: an expression in bit/s, in place of counters.")
    ] = None,
) -> None:
    """Load a topology, prefixes or history. Repeating an import doubles nothing."""
    import gc
    import time

    # Loading makes objects by the million that stay, and scanning them again and again is slow.
    gc.set_threshold(100_000)

    from graphstore.series import backfill
    from ingest.files.contents import Hints
    from ingest.files.reading import files_in
    from ingest.files.table import Spelling
    from linkcast.connect import connect
    from linkcast.errors import UsageError
    from linkcast.importing.sources import Options, import_files, import_prometheus
    from linkcast.text import parse_time

    settings, now = prepare(config), time.time()
    spelling = Spelling(dates, _zone(timezone), decimal)
    hints = Hints(kind, _rate("--unit", unit and f"1 {unit}"), spelling)
    if (held_since := parse_time(at, now)) > now:
        raise UsageError("--at is in the future: book a planned change as maintenance")
    options = Options(
        hints, dry_run, replace, shift_to_now, retire, _rate("--capacity", capacity), held_since
    )
    if not any(source.lower().startswith(("http://", "https://")) for source in sources):
        if since or until or out_counter or in_counter or query:
            raise UsageError("--since, --until, --query and the counters are only for Prometheus")
        files = files_in(sources)
        with connect(settings) as store:
            import_files(store, settings, files, options, now)
        return
    if len(sources) > 1 or shift_to_now:
        raise UsageError("import from Prometheus on its own, and without --shift-to-now")
    if (query and (out_counter or in_counter)) or (kind == "demands" and not query):
        raise UsageError("give either counters or --query; demands need --query")
    counters = {backfill.LOADS: out_counter, backfill.INBOUND: in_counter}
    selectors = {measure: text for measure, text in counters.items() if text}
    end = parse_time(until or "now", now)
    start = parse_time(since, now) if since else end - settings.training.window
    with connect(settings) as store:
        import_prometheus(store, settings, sources[0], query, selectors, (start, end), options, now)


def _rate(option: str, text: str | None) -> float | None:
    import polars as pl

    from ingest.files.cells import CellError, rates
    from linkcast.errors import UsageError

    try:
        bps: float | None = rates(pl.Series([text], dtype=pl.String), 1, None, True).item()
    except CellError:
        bps = None
    if text and not (bps and 0 < bps < 1e15):
        raise UsageError(f"{option} is not a bit rate: write it like 100G, or a unit like Mbit/s")
    return bps


def _zone(name: str) -> str:
    from zoneinfo import available_timezones

    from linkcast.errors import UsageError

    if name != "UTC" and name not in available_timezones():
        raise UsageError(f"{name!r} is not a time zone: write it like Europe/Berlin")
    return name
