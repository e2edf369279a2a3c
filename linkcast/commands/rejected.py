from typing import Annotated

import typer

from linkcast.commands import Config, prepare

command = typer.Typer(help="List rejected records, or try them again.", rich_markup_mode=None)
Topic = Annotated[str | None, typer.Option(help="Only those of this topic.")]
Reason = Annotated[str, typer.Option(help="Only those whose reason holds this text.")]


@command.callback(invoke_without_command=True)
def summary(context: typer.Context, config: Config = None) -> None:
    context.obj = config
    if context.invoked_subcommand:
        return
    from graphstore import rejected
    from linkcast.connect import connect
    from linkcast.terminal import print_table

    with connect(prepare(config)) as store, store.engine.connect() as connection:
        counts = rejected.counts(connection)
    if counts:
        print_table("Rejected records", ("Topic", "Reason", "Records"), counts[:100])
    else:
        print("No record has been rejected.")


@command.command("list")
def list_(
    context: typer.Context,
    topic: Topic = None,
    reason: Reason = "",
    count: Annotated[int, typer.Option(min=1, help="How many.")] = 20,
    size: Annotated[int, typer.Option(min=0, max=2**30, help="Bytes to show of each.")] = 400,
    config: Config = None,
) -> None:
    """Show the newest, each with its place in Kafka and the reason."""
    from graphstore import rejected
    from linkcast.connect import connect
    from linkcast.terminal import printable
    from linkcast.text import rfc3339

    with connect(prepare(config or context.obj)) as store, store.engine.connect() as connection:
        found = rejected.latest(connection, topic, reason, count, size)
    for record in found:
        place = "" if record.offset is None else f"[{record.partition or 0}] at {record.offset}"
        print(printable(f"{rfc3339(record.arrived_at)} {record.topic}{place}: {record.reason}"))
        if record.value:
            print(printable("    " + record.value.decode(errors="backslashreplace")))
    if not found:
        print("No rejected record matches.")


@command.command()
def retry(
    context: typer.Context, topic: Topic = None, reason: Reason = "", config: Config = None
) -> None:
    """Read them again with today's settings. Those that still fail stay, with their new reason."""
    from ingest.formats import decoders
    from ingest.retry import retry
    from linkcast.connect import connect
    from linkcast.errors import UsageError
    from linkcast.terminal import show_progress

    settings = prepare(config or context.obj)
    chosen = decoders(source for source in settings.all_sources if topic in (None, source.topic))
    if not chosen:
        raise UsageError(f"no source reads the topic {topic}: add it under [[sources]]")
    tried = refused = 0
    with connect(settings) as store, show_progress(None) as update:
        for read, failed in retry(store, settings.ingest, chosen, reason):
            tried, refused = tried + read, refused + failed
            update(tried, f"{tried:,} tried")
    print(f"Tried {tried:,}: {tried - refused:,} stored, {refused:,} still rejected.")
