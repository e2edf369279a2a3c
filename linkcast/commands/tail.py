from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    stream: Annotated[str, typer.Argument(help="alerts, or another output stream.")] = "alerts",
    since: Annotated[str, typer.Option("--from", help="A time, now, or -2h.")] = "-1h",
    follow: Annotated[bool, typer.Option(help="Wait for more, until Ctrl-C.")] = True,
    json: Annotated[bool, typer.Option("--json", help="Print the messages as they are.")] = False,
    config: Config = None,
) -> None:
    """Follow alerts, or another output stream, from Kafka."""
    import sys
    import time
    from contextlib import suppress

    from linkcast.errors import UsageError
    from linkcast.publisher import STREAMS
    from linkcast.tail import lines
    from linkcast.text import parse_time, rfc3339

    if stream not in STREAMS:
        raise UsageError(f"no stream {stream!r}; there are {', '.join(STREAMS)}")
    settings, now = prepare(config), time.time()
    start, topic = parse_time(since, now), settings.kafka.topic(stream)
    print(f"{topic} on {settings.kafka.brokers}, from {rfc3339(start)}", file=sys.stderr)
    end = float("inf") if follow else now
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for line in lines(settings.kafka, topic, start, end, raw=json or stream != "alerts"):
            print(line, flush=True)
