from pathlib import Path
from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    recording: Annotated[Path, typer.Argument(dir_okay=False, help="A Parquet file to write.")],
    since: Annotated[
        str | None, typer.Option("--from", help="A time, or -2h. [default: all that Kafka holds]")
    ] = None,
    until: Annotated[
        str, typer.Option("--to", help="A later time such as +1h waits; Ctrl-C ends it early.")
    ] = "now",
    topic: Annotated[
        list[str] | None, typer.Option(help="Repeat it for several. [default: all input topics]")
    ] = None,
    with_state: Annotated[
        bool, typer.Option(help="Add the topology, bookings, history and models as of --from.")
    ] = False,
    config: Config = None,
) -> None:
    """Save Kafka topics as a recording."""
    import time
    from contextlib import ExitStack

    from ingest import playback
    from ingest.recording import write
    from linkcast import state
    from linkcast.connect import connect
    from linkcast.errors import UsageError
    from linkcast.terminal import counted
    from linkcast.text import parse_time

    settings, now = prepare(config), time.time()
    start, end = parse_time(since, now) if since else 0, parse_time(until, now)
    if start >= end:
        raise UsageError("--from must be before --to")
    if with_state and not since:
        raise UsageError("--with-state needs --from: the moment whose state is added")
    if recording.exists():
        raise UsageError(f"{recording} exists: remove it, or choose another name")
    topics = topic or [source.topic for source in settings.all_sources]
    with ExitStack() as stack:
        lead_in = state.lead_in(settings, start) if with_state else start
        messages = playback.read_topics(settings.kafka, topics, lead_in, end)
        if with_state:
            store = stack.enter_context(connect(settings))
            messages = state.with_state(store, settings, start, messages)
        count = write(recording, counted(messages, "recorded"))
    if not count:
        recording.unlink()
        raise UsageError(f"Kafka holds nothing from that time on {', '.join(topics)}")
    print(f"Wrote {count:,} messages to {recording}.")
